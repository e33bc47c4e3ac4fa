"""Translators and evaluators for the versions that an episode is built on."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from orchestrator.corpora.heldout import HELD_OUT_FILE, load_held_out
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.overlays.lineage import Lineage
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Terminology
from orchestrator.store.stages import Stage
from orchestrator.workspace.workspace import require_visible


def translator_of(model: StoredModel, numbers: Sequence[int], pool: EnginePool) -> Translator:
    """A translator with the overlays of just these versions, served as the last of them is."""
    versions = [model.version(number) for number in numbers]
    terms = reduce(lambda terms, later: later.terminology.over(terms), versions, Terminology())
    lineage = Lineage.open(map(model.version_folder, numbers))
    translator = Translator(lineage, pool, terminology=terms)
    return translator.scored_as(versions[-1].assessment) if versions else translator


def evaluator_of(
    model: StoredModel,
    earlier: Sequence[int],
    overlay: Stage,
    data: Stage,
    terminology: Terminology | None = None,
) -> Evaluator:
    """Compares the `earlier` versions' overlays with and without one more, on all their text."""
    require_visible(data)
    before = translator_of(model, earlier, EnginePool(memory=0))
    lineage = before.lineage.plus(overlay.folder())
    folders: list[Path] = [*before.lineage.folders, data.folder(HELD_OUT_FILE)]
    held_out = {
        split: {direction: pairs for direction, pairs in sets.items() if lineage.covers(direction)}
        for split, sets in load_held_out(folders).items()
    }
    after = Translator(
        lineage,
        before.pool,
        routes=before.routes,
        default_route="pivot",
        terminology=(terminology or Terminology()).over(before.terminology),
    )
    return Evaluator(before, after, held_out, model.stages)
