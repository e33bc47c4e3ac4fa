"""The two kinds of step, each a short sequence of stages that ends in a stored version."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from orchestrator.data.heldout import HELD_OUT_FILE
from orchestrator.episode.agenda import Pending
from orchestrator.episode.phases import CURVE_FILE, BasePhase, Phase, ProbePhase
from orchestrator.episode.prepare import prepare
from orchestrator.episode.runner import Runner
from orchestrator.episode.search import Search, assessor
from orchestrator.models.lineage import Header, Lineage
from orchestrator.plan.schema import Base, Episode
from orchestrator.plan.settings import nearest_preset
from orchestrator.progress import Watcher
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Assessment, Point, Settings, Trial, Version
from orchestrator.store.stages import Stages


@dataclass(frozen=True)
class _Result:
    """The phase whose graft becomes the version, and how it came about."""

    phase: Phase
    method: str
    settings: Settings
    curves: dict[str, list[Point]]
    pruned_percent: float = 0.0
    trials: list[Trial] = field(default_factory=list)


def make_version(
    pending: Pending, parent: int | None, model: StoredModel, runner: Runner
) -> Version:
    """Run the stages of a step that are not finished yet, and store the result."""
    step = pending.step
    if isinstance(step, Base):
        result = _train_base(pending, step, model.stages, runner)
    else:
        assert parent is not None
        result = _graft(pending, step, Lineage.open(model.lineage(parent)), model.stages, runner)
    phase = result.phase
    version = Version(
        version=model.next_number(),
        parent=parent,
        episode=step.name,
        method=result.method,
        recipe=pending.recipe,
        sources=pending.sources,
        trained=step.trained,
        settings=result.settings | phase.settings.model_dump() | {"seed": pending.plan.seed},
        pruned_percent=result.pruned_percent,
        curves=result.curves,
        trials=result.trials,
        assessment=runner.compute(partial(_assess, phase, f"{step.name}: scoring")),
        created=datetime.now(UTC),
    )
    graft = [file for file in phase.output.iterdir() if file.name != CURVE_FILE]
    return model.add(version, [*graft, phase.data / HELD_OUT_FILE])


def _train_base(pending: Pending, base: Base, stages: Stages, runner: Runner) -> _Result:
    preset = nearest_preset(base.size)
    size = base.vocabulary_size or preset.vocabulary_size
    phase = BasePhase(
        title="base: training",
        parent=Lineage(),
        data=prepare(pending, Lineage(), size, stages, runner.watch),
        header=Header(dimensions=base.size, trained=base.trained, retention="exact"),
        settings=preset.base.override(base.training.given()),
        seed=pending.plan.seed,
    )
    if not phase.output.exists():
        runner.train(phase)
    settings = base.size.model_dump() | {"vocabulary_size": size}
    return _Result(phase, "base", settings, {"train": phase.curve})


def _graft(
    pending: Pending, episode: Episode, parent: Lineage, stages: Stages, runner: Runner
) -> _Result:
    base = pending.plan.base
    preset = nearest_preset(base.size)
    size = episode.vocabulary_size or (base.vocabulary_size or preset.vocabulary_size) // 2
    probe = ProbePhase(
        title=f"{episode.name}: probe",
        parent=parent,
        data=prepare(pending, parent, size, stages, runner.watch),
        header=Header(dimensions=base.size, trained=episode.trained, retention=episode.retention),
        settings=preset.probe.override(episode.training.given(), episode.probe.given()),
        seed=pending.plan.seed,
    )
    if not probe.output.exists():
        runner.train(probe)
    phase, trials = Search(episode, pending.plan.gate, probe, preset.masked).run(runner)

    chosen = next(trial for trial in trials if trial.outcome == "chosen")
    settings = chosen.settings | {"retention": episode.retention, "vocabulary_size": size}
    settings |= {f"probe_{key}": value for key, value in probe.settings}
    curves = {"probe": probe.curve, "train": phase.curve}
    return _Result(phase, episode.method, settings, curves, chosen.pruned_percent, trials)


def _assess(phase: Phase, task: str, watch: Watcher) -> Assessment:
    return assessor(phase.parent, phase.output, phase.data).assess(task, watch)
