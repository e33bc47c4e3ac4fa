"""Chooses how much of what an episode has learned its overlay keeps.

A part of the difference from the old weights has nearly all of the gain on the new text, and far
less of the loss on other text. Scaling needs no training.
"""

from dataclasses import dataclass
from statistics import fmean

from orchestrator.corpora.heldout import CORRECTIONS
from orchestrator.episode.harm import Harm
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.gate import losses
from orchestrator.evaluation.metrics import Chrf
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import save_overlay
from orchestrator.overlays.patch import Patch
from orchestrator.plan.gate import Gate
from orchestrator.plan.schema import Episode
from orchestrator.progress import Progress, Watcher, unwatched
from orchestrator.store.records import Assessment
from orchestrator.store.stages import Stage
from orchestrator.workspace.evaluators import evaluator_of
from orchestrator.workspace.workspace import Workspace

SCALES = 1.0, 0.9, 0.75, 0.6, 0.4
_AS_GOOD = 0.95  # of the best gain; a smaller scale that keeps so much is preferred
_WORTHWHILE = 0.5  # of the best gain, which a scale must keep to be chosen for the gate's sake


@dataclass(frozen=True)
class Scaling:
    episode: Episode
    gate: Gate
    workspace: Workspace
    trained: Stage  # the overlay as training left it

    def output(self, scale: float) -> Stage:
        stages = self.workspace.model.stages
        return self.trained if scale == 1 else stages.stage("scaled", self.trained.name, scale)

    def __call__(self, watch: Watcher) -> float:
        """The smallest scale that is as good as any, or a smaller one if the gate needs that."""
        task, gains = f"{self.episode.name}: scaling", dict[float, float]()

        def keeps(share: float, scale: float) -> bool:
            if scale not in gains:
                watch(Progress(task, SCALES.index(scale), len(SCALES), f"trying {scale:g}"))
                gains[scale] = self._gain(scale)
            return gains[scale] > share * max(0, *gains.values())

        first = SCALES[0]
        keeps(0, first)
        # Post-edits are to be followed to the letter, which a score on a few others cannot show.
        for scale in () if self.episode.continues else SCALES[1:]:
            if keeps(_AS_GOOD, scale):
                first = scale
            elif max(gains.values()) > 0:
                break
        smaller = (scale for scale in SCALES if scale < first and keeps(_WORTHWHILE, scale))
        tried = (scale for scales in ([first], smaller) for scale in scales)
        chosen = next(filter(self._is_harmless, tried), first)

        for scale in SCALES[1:]:
            if scale != chosen:
                self.output(scale).path.remove()
        measured = ", ".join(f"{gain:+.1f} at {scale:g}" for scale, gain in gains.items())
        watch(Progress(task, 1, 1, f"chose {chosen:g}; validation chrF {measured}", finished=True))
        return chosen

    def _gain(self, scale: float) -> float:
        """In chrF on the episode's own validation text. A new direction gains its whole score."""
        evaluator = self._evaluator(scale)

        def gain(direction: Direction) -> float:
            is_corrected = direction in evaluator.held_out.get(CORRECTIONS, ())
            split = CORRECTIONS if is_corrected and self.episode.continues else "valid"
            if direction not in evaluator.old_directions:
                return evaluator.stats(Chrf, split, direction).score()
            return -(evaluator.forgetting([direction], split)[str(direction)].chrf or 0)

        return fmean(map(gain, self.episode.parallel))

    def _is_harmless(self, scale: float) -> bool:
        """Whether the gate would find no loss in the trained directions."""
        evaluator, trained, model = (
            self._evaluator(scale),
            self.episode.trained,
            self.workspace.model,
        )
        old = [direction for direction in evaluator.old_directions if direction in trained]
        corrected = [one for one in old if one in evaluator.held_out.get(CORRECTIONS, ())]
        assessment = Assessment(
            scores={},
            samples=[],
            forgetting=evaluator.forgetting(old),
            corrections=evaluator.forgetting(corrected, CORRECTIONS),
        )
        earlier = list(map(model.version, self.workspace.built_on))
        harm = Harm(self.episode, model, earlier, evaluator, self.workspace.data)
        findings = losses(harm.added_to(assessment, unwatched, trained), [], self.gate)
        return not any(finding.holds_back for finding in findings)

    def _evaluator(self, scale: float) -> Evaluator:
        workspace, stage = self.workspace, self.output(scale)
        if not stage.exists():
            start = workspace.start()
            overlay = start.plus(self.trained.folder()).overlays[-1]
            patch = Patch.load(overlay.folder).scaled(scale, start.weights())
            with stage.building() as draft:
                save_overlay(draft, overlay.header, patch, overlay.vocabulary, on=start)
        return evaluator_of(workspace.model, workspace.built_on, stage, workspace.data)
