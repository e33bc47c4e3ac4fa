"""The search over an episode's settings: run a trial for each combination, and choose one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from orchestrator.corpora.heldout import CORRECTIONS
from orchestrator.episode.phases import MethodPhase, ProbePhase
from orchestrator.episode.runner import Runner, TrialRun
from orchestrator.episode.shrinking import shrinking
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.gate import forgets
from orchestrator.overlays.patch import Patch, pruned_percent
from orchestrator.plan.gate import Gate
from orchestrator.plan.schema import Episode, Setting
from orchestrator.plan.settings import Training
from orchestrator.progress import Progress, Watcher
from orchestrator.store.path import StorePath
from orchestrator.store.records import Forgetting, Outcome, Record, Trial
from orchestrator.store.stages import Stage
from orchestrator.training.loop import Diverged
from orchestrator.workspace.evaluators import evaluator_of, translator_of


class _SearchRecord(Record):
    """How far each trial got, so that a stopped one is not run again."""

    runs: list[TrialRun]


@dataclass(frozen=True)
class _Measures:
    """What is known of a trial so far."""

    pruned_percent: float = 0.0
    change_bytes: int = 0
    losses: Sequence[Forgetting] | None = None  # in the old directions
    bleu: float | None = None

    @property
    def worst_loss(self) -> float:
        return max((loss.bleu for loss in self.losses or ()), default=0.0)

    def forgets(self, gate: Gate) -> bool:
        return any(forgets(loss, gate) for loss in self.losses or ())


def choose(trials: Sequence[Trial], tolerance: float) -> Trial:
    """The smallest patch whose BLEU is within `tolerance` of the best. Ties go to the better."""
    best = max(trial.bleu or 0 for trial in trials)
    good = [trial for trial in trials if (trial.bleu or 0) >= best - tolerance]
    return min(good, key=lambda t: (t.pruned_percent, t.change_bytes, -(t.bleu or 0)))


@dataclass(frozen=True)
class Search:
    """Tries an episode's candidates. If the method needs the probe, that must be finished."""

    episode: Episode
    gate: Gate
    probe: ProbePhase
    settings: Training

    def run(self, runner: Runner) -> tuple[MethodPhase, list[Trial]]:
        """Run the trials. Returns the winner's finished phase, and each trial's record."""
        candidates = self.episode.candidates
        phases = [self._phase(settings) for settings in candidates]
        measures = runner.compute(partial(self._prepare_trials, phases))
        admitted = self._admitted(phases, measures)
        if self.episode.search == "shrink":
            shrunk = dict(zip(map(phases.index, admitted), shrinking(admitted), strict=True))
            phases = [shrunk.get(index, phase) for index, phase in enumerate(phases)]
            admitted = list(shrunk.values())
        runs = self._run_trials(admitted, runner)
        measures = runner.compute(partial(self._score, phases, measures, list(runs)))

        trials = [
            _trial(settings, runs.get(phase.output), known)
            for settings, phase, known in zip(candidates, phases, measures, strict=True)
        ]
        index = trials.index(self._winner(trials, measures))
        trials[index] = trials[index].changed(outcome="chosen")
        return phases[index], trials

    def _phase(self, settings: dict[str, Setting]) -> MethodPhase:
        probe, episode = self.probe, self.episode
        varied = [key for key, values in episode.axes.items() if len(values) > 1]
        label = ", ".join(f"{key}={settings[key]}".removesuffix(".0") for key in varied)
        tuned = {key: value for key, value in settings.items() if key in Training.model_fields}
        method = episode.method_class.from_settings(settings)
        return MethodPhase(
            title=f"{episode.name}: {episode.method} {label}".strip(),
            workspace=probe.workspace,
            header=probe.header,
            settings=self.settings.override(tuned),
            seed=probe.seed + 1,  # other batches than the probe saw
            resources=probe.resources,
            method=method,
            probe=probe.output if method.probed else None,
        )

    def _prepare_trials(self, phases: list[MethodPhase], watch: Watcher) -> list[_Measures]:
        """Precompute for each trial. A fixed mask's size and forgetting are measured already."""
        task, measures = f"{self.episode.name}: preparing {self.episode.method}", []
        inputs = self.probe.workspace.inputs(phases[0].seed)
        for done, phase in enumerate(phases):
            watch(Progress(task, done, len(phases)))
            phase.precompute(inputs)
            fixed = phase.method.fixed_mask
            measures.append(self._size_and_losses(phase.mask) if fixed else _Measures())
        watch(Progress(task, 1, 1, finished=True))
        return measures

    def _admitted(self, phases: list[MethodPhase], measures: list[_Measures]) -> list[MethodPhase]:
        """The trials that the gate could pass, or else the one that forgets least."""
        pairs = list(zip(phases, measures, strict=True))
        admitted = [phase for phase, known in pairs if not known.forgets(self.gate)]
        return admitted or [min(pairs, key=lambda pair: pair[1].worst_loss)[0]]

    def _run_trials(self, phases: list[MethodPhase], runner: Runner) -> dict[Stage, TrialRun]:
        outputs, stages = [phase.output for phase in phases], self.probe.workspace.model.stages
        # A trial that is behind on the new text may yet be the only one that forgets nothing.
        stop_early = (method := phases[0].method).fixed_mask or (
            self.probe.header.retention == "exact"
            and not (method.shrinks_late and any(phase.method != method for phase in phases))
        )

        def record() -> StorePath:
            """Where the search's result is cached. Deleting a finished trial invalidates it."""
            return stages.file("search", [(output.name, output.exists()) for output in outputs])

        if not (result := _SearchRecord.find(record())):
            if len(phases) > 1:
                result = _SearchRecord(runs=runner.search(phases, stop_early))
            else:
                if not outputs[0].exists():
                    runner.train(phases[0])
                result = _SearchRecord(runs=[TrialRun(phases[0].curve)])
            result.write(record())
            for phase in phases:  # a trial that was stopped or diverged will not go on
                phase.checkpoints.folder.remove()
        return dict(zip(outputs, result.runs, strict=True))

    def _score(
        self,
        phases: list[MethodPhase],
        before: list[_Measures],
        started: list[Stage],
        watch: Watcher,
    ) -> list[_Measures]:
        task, measures = f"{self.episode.name}: scoring trials", []
        for done, (phase, known) in enumerate(zip(phases, before, strict=True)):
            watch(Progress(task, done, len(phases)))
            if phase.output in started and phase.output.exists():
                evaluator = self._evaluator(phase.output)
                bleu = fmean(
                    evaluator.bleu_stats(split, direction).score()
                    for split in ("valid", CORRECTIONS)
                    for direction in self.episode.trained
                    if direction in evaluator.held_out.get(split, ())
                )
                known = self._size_and_losses(phase.output) if known.losses is None else known
                known = replace(known, bleu=bleu)
            measures.append(known)
        watch(Progress(task, 1, 1, finished=True))
        return measures

    def _size_and_losses(self, overlay: Stage) -> _Measures:
        patch = Patch.load(overlay.folder())
        losses = [] if self.probe.header.retention == "exact" else list(self._losses(overlay))
        return _Measures(pruned_percent(patch.masks), patch.change_bytes, losses)

    def _losses(self, overlay: Stage) -> Iterator[Forgetting]:
        """What each old direction lost against the best of its earlier weights, as in the gate."""
        evaluator, workspace = self._evaluator(overlay), self.probe.workspace
        earlier = [
            translator_of(workspace.model, workspace.built_on[:count], evaluator.parent.pool)
            for count in range(1, len(workspace.built_on) + 1)
        ]
        for direction in evaluator.old_directions:
            if direction in self.episode.trained:
                continue
            able = (replace(evaluator, candidate=t) for t in earlier if t.lineage.covers(direction))
            best = max(able, key=lambda e: e.bleu_stats("valid", direction).score()).candidate
            yield from replace(evaluator, parent=best).forgetting([direction]).values()

    def _evaluator(self, overlay: Stage) -> Evaluator:
        """A trial's evaluator. It sees only the start, so no other episode affects the choice."""
        workspace = self.probe.workspace
        return evaluator_of(workspace.model, workspace.built_on, overlay, workspace.data)

    def _winner(self, trials: list[Trial], measures: list[_Measures]) -> Trial:
        scored = [
            (t, known) for t, known in zip(trials, measures, strict=True) if t.bleu is not None
        ]
        if not scored:
            raise Diverged("every trial diverged; lower learning_rate")
        if safe := [trial for trial, known in scored if not known.forgets(self.gate)]:
            # Only under `exact` does a smaller patch save space.
            is_exact = self.probe.header.retention == "exact"
            return choose(safe, self.episode.tolerance if is_exact else 0)
        cost = 1 if self.episode.method_class.penalise_forgetting else 0
        return max(scored, key=lambda entry: (entry[0].bleu or 0) - cost * entry[1].worst_loss)[0]


def _trial(settings: dict[str, Setting], run: TrialRun | None, known: _Measures) -> Trial:
    outcome: Outcome
    if run is None:
        outcome = "forgets"
    elif known.bleu is None:
        outcome = "diverged" if run.diverged else "stopped"
    else:
        outcome = "finished"
    return Trial(
        settings=dict(settings),
        outcome=outcome,
        pruned_percent=known.pruned_percent,
        change_bytes=known.change_bytes,
        curve=run.curve if run else [],
        bleu=known.bleu,
        forgetting=None if known.losses is None else known.worst_loss,
    )
