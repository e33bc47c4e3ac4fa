"""From a trained overlay to a stored version: score it with the parent's overlays, and save it."""

import shutil
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from functools import partial

from orchestrator.corpora.heldout import HELD_OUT_FILE, load_held_out
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.episode.carrying import carried_over, unchanged
from orchestrator.episode.harm import Harm
from orchestrator.episode.overlap import overlap_warning
from orchestrator.episode.phases import CURVE_FILE
from orchestrator.episode.recipes import training_recipe_of
from orchestrator.episode.runner import Runner
from orchestrator.episode.translation_memory import NewMemory
from orchestrator.evaluation.baselines import best_baseline
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.regressions import regressions
from orchestrator.evaluation.served import with_served_scores
from orchestrator.languages import Direction
from orchestrator.memory.stored import Memories
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.schema import Plan
from orchestrator.progress import Watcher
from orchestrator.store.models import StoredModel
from orchestrator.store.records import (
    HEADER_FILE,
    NEWEST_FORMAT,
    Assessment,
    Baseline,
    Point,
    Settings,
    Source,
    Terminology,
    Trial,
    Version,
)
from orchestrator.store.stages import Stage
from orchestrator.workspace.data_index import DataIndex
from orchestrator.workspace.evaluators import evaluator_of
from orchestrator.workspace.revisions import Texts


@dataclass(frozen=True)
class Provenance:
    """How an overlay was made: the fields of a `Version` that do not depend on its parent."""

    episode: str
    built_on: list[str]
    recipe: str
    sources: dict[str, list[Source]]
    trained: list[Direction]
    terminology: Terminology
    method: str
    settings: Settings = field(default_factory=dict)
    stages: list[str] = field(default_factory=list)
    curves: dict[str, list[Point]] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    pruned_percent: float = 0.0
    seconds: float = 0.0
    earlier_checksums: dict[str, list[str]] = field(default_factory=dict)
    started: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass(frozen=True)
class TrainedOverlay:
    """An overlay, or a base, that is ready to become a version."""

    weights: Stage
    data: Stage  # has its held-out text
    provenance: Provenance
    reused: Version | None = None  # the version that it comes from, if it was not just trained


def add_version(
    overlay: TrainedOverlay,
    plan: Plan,
    parent: int | None,
    memory: NewMemory,
    runner: Runner,
) -> Version:
    model, episode = memory.model, overlay.provenance.episode
    # What was remembered for a direction that this version lacks stays in earlier versions.
    lineage = Lineage.open([*model.overlay_folders(parent), overlay.weights.folder()])
    memory = memory._replace(files=[f for f in memory.files if lineage.covers(f.direction)])
    # A reused overlay takes its pairs along, so that the version it comes from can be deleted.
    own = [file for file in memory.files if file.episode == episode]
    training_recipe: str | None = training_recipe_of(plan, entry := plan.entry(episode))
    if entry.stored and overlay.reused:  # it may list less text than the overlay was made from
        training_recipe = overlay.reused.training_recipe
    version = Version(
        **vars(overlay.provenance),
        format=NEWEST_FORMAT,
        version=memory.number,
        parent=parent,
        training_recipe=training_recipe,
        assessment=runner.compute(partial(_assess, overlay, plan, memory, parent)),
        memory=[f.changed(version=memory.number) if f in own else f for f in memory.files],
        created=datetime.now(UTC),
    )
    held_out = overlay.data.folder(HELD_OUT_FILE) / HELD_OUT_FILE
    files = {f.name: f for f in [*overlay.weights.files(), held_out, *map(memory.path_of, own)]}
    return model.add(version, [file for name, file in files.items() if name != CURVE_FILE])


def overlay_of(version: Version, model: StoredModel) -> TrainedOverlay:
    """A stored version's overlay, to go under another parent. It needs no corpus and no stage."""
    stage = model.stages.stage("reused", version.files)
    if not stage.exists():
        with stage.building() as draft:
            folder = model.version_folder(version.version)
            for name in [HEADER_FILE, *version.overlay_files]:
                shutil.copyfile(folder / name, draft / name)
            # The header as a lineage reads it names its start, whatever the file's format.
            start = Lineage.open(model.version_folder(v.version) for v in model.built_on(version))
            start.plus(folder).overlays[-1].header.write(draft / HEADER_FILE)
    kept = {f.name: getattr(version, f.name) for f in fields(Provenance) if f.name != "started"}
    return TrainedOverlay(stage, stage, Provenance(**kept), version)


def _assess(
    overlay: TrainedOverlay, plan: Plan, memory: NewMemory, parent: int | None, watch: Watcher
) -> Assessment:
    model = memory.model
    name, ancestors = overlay.provenance.episode, model.ancestry(parent)
    trained, terms = overlay.provenance.trained, overlay.provenance.terminology
    numbers = [version.version for version in ancestors]
    evaluator = evaluator_of(model, numbers, overlay.weights, overlay.data, terms)
    evaluator = evaluator.choose_routes(f"{name}: zero-shot", watch)
    if (precision := plan.precision_at(name)) != "float32":
        max_loss = plan.gate.max_int8_loss
        evaluator = evaluator.choose_precisions(precision, max_loss, f"{name}: {precision}", watch)
    assessment = evaluator.assess(f"{name}: scoring", watch)
    memories = Memories(memory.files, memory.path_of)
    assessment = with_served_scores(assessment, evaluator, memories, f"{name}: scoring", watch)
    harm = Harm(plan.entry(name), model, ancestors, evaluator, overlay.data)
    assessment = harm.added_to(assessment, watch).changed(
        regressions=regressions(evaluator, assessment, model, parent, name, trained),
        baselines=_baselines(overlay, evaluator),
        test_warnings=_test_warnings(evaluator, model, parent) if parent else {},
    )
    if overlay.reused:
        assessment = carried_over(assessment, overlay.reused.assessment, trained)
    if ancestors:
        assessment = carried_over(assessment, ancestors[-1].assessment, unchanged(evaluator))
    return assessment


def _baselines(overlay: TrainedOverlay, evaluator: Evaluator) -> dict[str, Baseline]:
    """What the validation text of each new direction scores without a model."""
    if overlay.reused:
        return overlay.reused.assessment.baselines
    found, vocabulary = {}, evaluator.candidate.lineage.overlays[-1].vocabulary
    for direction in overlay.provenance.trained:
        if direction not in evaluator.old_directions:
            folder = overlay.data.folder()
            train = DataIndex.of(folder).read_text(folder, vocabulary, [direction])
            outputs = evaluator.outputs(evaluator.candidate, "valid", direction)
            pairs = evaluator.held_out["valid"][direction]
            found[str(direction)] = best_baseline(outputs, pairs, train, vocabulary)
    return found


def assess_on_tests(model: StoredModel, number: int, texts: Texts, watch: Watcher) -> Assessment:
    """A stored version's assessment, with other test text in place of its own."""
    version, translator = model.manifest(number), Translator.of(model, number, EnginePool(memory=0))
    covered = {d: pairs for d, pairs in texts.items() if translator.lineage.covers(d)}
    held_out = load_held_out(translator.lineage.folders) | {"test": covered}
    evaluator = Evaluator(translator, translator, held_out, model.stages)
    task = f"{version.episode}: scoring {model.label(number)} on the new test text"
    assessment = evaluator.with_test_scores(version.assessment, task, watch)
    return assessment.changed(test_warnings=_test_warnings(evaluator, model, number))


def _test_warnings(evaluator: Evaluator, model: StoredModel, number: int) -> dict[str, str]:
    """Warnings of test text that version `number` has learned, by direction."""
    ancestry, lineage = model.ancestry(number), evaluator.candidate.lineage
    stored = load_held_out(lineage.folders[: len(ancestry)])["test"]
    known = model.manifest(number).assessment.test_warnings
    warnings = {
        str(direction): known.get(str(direction))
        if pairs == stored.get(direction)
        else overlap_warning(model, ancestry, lineage, direction, pairs)
        for direction, pairs in evaluator.held_out["test"].items()
    }
    return {direction: warning for direction, warning in warnings.items() if warning}
