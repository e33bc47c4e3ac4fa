"""The search over b and other settings: a mask for each, a race between them, and the choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from safetensors.torch import load_file

from orchestrator.episode.phases import PROBE_FILE, MaskedPhase, ProbePhase
from orchestrator.episode.runner import Attempt, Runner
from orchestrator.evaluation.gate import forgets
from orchestrator.methods import bvp
from orchestrator.models.lineage import save_graft
from orchestrator.models.patch import MASK_FILE, load_masks, pruned_percent
from orchestrator.plan.schema import Episode, Gate, Setting
from orchestrator.plan.settings import Training
from orchestrator.progress import Progress, Watcher
from orchestrator.store.place import Place
from orchestrator.store.records import Forgetting, Outcome, Record, Trial
from orchestrator.store.stages import Stage, Stages
from orchestrator.training.loop import Diverged


class _Race(Record):
    attempts: list[Attempt]


def choose(trials: Sequence[Trial], tolerance: float) -> Trial:
    """The smallest mask whose BLEU is within `tolerance` of the best; of equals, the better."""
    scored = [(trial.bleu, trial) for trial in trials if trial.bleu is not None]
    if not scored:
        raise Diverged("every trial diverged; lower learning_rate")
    best = max(bleu for bleu, _ in scored)
    good = [(bleu, trial) for bleu, trial in scored if bleu >= best - tolerance]
    return min(good, key=lambda entry: (entry[1].pruned_percent, -entry[0]))[1]


@dataclass(frozen=True)
class Search:
    """Tries an episode's candidates from its finished probe."""

    episode: Episode
    gate: Gate
    probe: ProbePhase
    defaults: Training

    def run(self, runner: Runner) -> tuple[MaskedPhase, list[Trial]]:
        """The finished phase of the winner, and the record of every candidate."""
        candidates = self.episode.candidates
        phases = [self._phase(settings) for settings in candidates]
        losses = runner.compute(partial(self._make_masks, phases))
        attempts = self._race(self._admitted(phases, losses), runner)
        bleus = runner.compute(partial(self._score, list(attempts)))

        trials = [
            _trial(settings, phase, attempts.get(phase.output), bleus.get(phase.output), loss)
            for settings, phase, loss in zip(candidates, phases, losses, strict=True)
        ]
        # Under `pruned` the model's size is fixed, so a smaller mask saves no space.
        tolerance = self.episode.tolerance if self.episode.retention == "exact" else 0
        index = trials.index(choose(trials, tolerance))
        trials[index] = trials[index].changed(outcome="chosen")
        return phases[index], trials

    @property
    def _stages(self) -> Stages:
        return self.probe.workspace.model.stages

    def _phase(self, settings: dict[str, Setting]) -> MaskedPhase:
        probe, candidates = self.probe, self.episode.candidates
        varied = [key for key in settings if len({other[key] for other in candidates}) > 1]
        label = ", ".join(f"{key}={settings[key]}".removesuffix(".0") for key in varied or ["b"])
        tuned = {key: value for key, value in settings.items() if key in Training.model_fields}
        return MaskedPhase(
            title=f"{self.episode.name}: {label}",
            workspace=probe.workspace,
            header=probe.header,
            settings=self.defaults.override(self.episode.training.given(), tuned),
            seed=probe.seed + 1,  # other batches than the probe saw
            resources=probe.resources,
            mask=self._stages.stage(
                "mask", probe.output.name, probe.header, settings["a"], settings["b"]
            ),
        )

    def _make_masks(self, phases: list[MaskedPhase], watch: Watcher) -> list[list[Forgetting]]:
        """Write each candidate's mask, and measure what it costs the directions left behind.

        Those run on the parent with the mask zeroed, so their loss is known before training.
        """
        task, workspace = f"{self.episode.name}: masks", self.probe.workspace
        parent = workspace.parent()
        old, moved = parent.weights(), load_file(self.probe.output.folder() / PROBE_FILE)
        vocabulary = parent.vocabulary.load_changes(workspace.data.folder())
        losses = []
        for done, (settings, phase) in enumerate(zip(self.episode.candidates, phases, strict=True)):
            watch(Progress(task, done, len(phases)))
            if not phase.mask.exists():
                patch = bvp.select(
                    parent.architecture, old, moved, float(settings["a"]), float(settings["b"])
                )
                with phase.mask.building() as draft:
                    save_graft(draft, phase.header, patch, vocabulary, on=parent)
            judge = workspace.assessor(phase.mask)
            left = [way for way in judge.old_directions if way not in phase.header.trained]
            losses.append(list(judge.forgetting(left).values()))
        watch(Progress(task, 1, 1, finished=True))
        return losses

    def _admitted(
        self, phases: list[MaskedPhase], losses: list[list[Forgetting]]
    ) -> list[MaskedPhase]:
        """Those that the gate could pass; failing that, the mildest, for the gate to explain."""
        rivals = list(zip(phases, losses, strict=True))
        admitted = [p for p, lost in rivals if not any(forgets(loss, self.gate) for loss in lost)]
        return admitted or [min(rivals, key=lambda rival: _worst(rival[1]))[0]]

    def _race(self, phases: list[MaskedPhase], runner: Runner) -> dict[Stage, Attempt]:
        outputs = [phase.output for phase in phases]

        def record() -> Place:
            """It stands while the trials that finished are still there."""
            return self._stages.file("race", [(output.name, output.exists()) for output in outputs])

        if not (race := _Race.find(record())):
            if len(phases) == 1 and not outputs[0].exists():
                runner.train(phases[0])
            attempts = runner.search(phases) if len(phases) > 1 else [Attempt(phases[0].curve)]
            race = _Race(attempts=attempts)
            race.write(record())
        return dict(zip(outputs, race.attempts, strict=True))

    def _score(self, outputs: list[Stage], watch: Watcher) -> dict[Stage, float]:
        task, bleus = f"{self.episode.name}: scoring trials", {}
        finished = [output for output in outputs if output.exists()]
        for done, output in enumerate(finished):
            watch(Progress(task, done, len(finished)))
            judge = self.probe.workspace.assessor(output)
            bleus[output] = fmean(judge.score("valid", way).bleu for way in self.episode.trained)
        watch(Progress(task, 1, 1, finished=True))
        return bleus


def _worst(losses: list[Forgetting]) -> float:
    return max((loss.bleu for loss in losses), default=0.0)


def _trial(
    settings: dict[str, Setting],
    phase: MaskedPhase,
    attempt: Attempt | None,
    bleu: float | None,
    losses: list[Forgetting],
) -> Trial:
    outcome: Outcome
    if attempt is None:
        outcome = "forgets"
    elif bleu is None:
        outcome = "diverged" if attempt.diverged else "stopped"
    else:
        outcome = "finished"
    return Trial(
        settings=dict(settings),
        outcome=outcome,
        pruned_percent=pruned_percent(load_masks(phase.mask.folder(MASK_FILE))),
        curve=attempt.curve if attempt else [],
        bleu=bleu,
        forgetting=_worst(losses),
    )
