"""Scores in the metrics that a plan's gate adds to BLEU.

They are measured when a version is judged, so a gate can gain a metric without any training.
"""

from collections.abc import Collection, Sequence

import numpy as np

from orchestrator.corpora.heldout import load_held_out
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.gate import Measurement
from orchestrator.evaluation.metric import Metric, SentenceStats, chance_of_no_lead
from orchestrator.evaluation.registry import find_metric
from orchestrator.overlays.lineage import Lineage
from orchestrator.progress import Progress, Watcher
from orchestrator.store.garbage import OUTPUTS
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Record, Version
from orchestrator.store.stages import Stages


class _Rows(Record):
    rows: list[list[float]]


def measure_for_gate(
    model: StoredModel, version: Version, names: Collection[str], watch: Watcher
) -> list[Measurement]:
    """On validation text, for the directions that the version trained or whose output changed."""
    changed = {name for name, loss in version.assessment.forgetting.items() if loss.changed_lines}
    candidate = Translator.of(model, version.version, pool := EnginePool(memory=0))
    parent = Translator.of(model, version.parent, pool) if version.parent else Translator(Lineage())
    evaluator = Evaluator(parent, candidate, load_held_out(candidate.lineage.folders), model.stages)
    due = [
        (direction, name)
        for direction in evaluator.held_out["valid"]
        if direction in version.trained or str(direction) in changed
        for name in names
    ]
    task, measurements = f"{version.episode}: {', '.join(names)}", []
    for done, (direction, name) in enumerate(due):
        watch(Progress(task, done, len(due), str(direction)))
        sources, references = zip(*evaluator.held_out["valid"][direction], strict=True)
        metric = find_metric(name)(references, direction.target, sources)
        new = _cached(metric, evaluator.outputs(candidate, "valid", direction), model.stages)
        measured = Measurement(str(direction), name, metric.title, new.score())
        if str(direction) in changed:
            old = _cached(metric, evaluator.outputs(parent, "valid", direction), model.stages)
            measured = measured._replace(
                lost=old.score() - measured.score, p_value=chance_of_no_lead([old], [new])
            )
        measurements.append(measured)
    if due:
        note = ", ".join(
            f"{measured.direction} {measured.score:.1f} {measured.title}"
            for measured in measurements
        )
        watch(Progress(task, len(due), len(due), note, finished=True))
    return measurements


def _cached(metric: Metric, outputs: Sequence[str], stages: Stages) -> SentenceStats:
    """A learned metric is slow, and every run of a plan judges all its versions."""
    file = stages.file(OUTPUTS, metric.signature, metric.sources, metric.references, outputs)
    if not (stored := _Rows.find(file)):
        stored = _Rows(rows=metric.rows(outputs).tolist())
        stored.write(file)
    return SentenceStats(metric, np.array(stored.rows))
