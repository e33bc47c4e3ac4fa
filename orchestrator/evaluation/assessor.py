"""Translates held-out text with a version and with its parent, and measures both."""

from collections.abc import Iterable
from dataclasses import dataclass

from orchestrator.data.heldout import HeldOut
from orchestrator.engines.translator import BEAM, Translator
from orchestrator.evaluation import metrics
from orchestrator.evaluation.off_target import off_target_percent
from orchestrator.languages import Direction
from orchestrator.models.lineage import Lineage
from orchestrator.progress import Progress, Watcher
from orchestrator.store.records import Assessment, Forgetting, Record, Sample, Score
from orchestrator.store.stages import Stages

_SAMPLES = 5  # for each direction


class _Outputs(Record):
    lines: list[str]


@dataclass(frozen=True)
class Assessor:
    """Outputs are kept as stages, so a view that did not change is not decoded again."""

    parent: Lineage
    candidate: Lineage
    held_out: HeldOut
    stages: Stages

    @property
    def old_directions(self) -> list[Direction]:
        """Those with validation text that the parent could translate too."""
        return [way for way in self.held_out["valid"] if way.within(self.parent.languages)]

    def assess(self, task: str, watch: Watcher) -> Assessment:
        sets = [(split, way) for split, ways in self.held_out.items() for way in ways]
        scores: dict[str, dict[str, Score]] = {split: {} for split in self.held_out}
        for done, (split, way) in enumerate(sets):
            watch(Progress(task, done, len(sets), f"{way} {split}"))
            scores[split][str(way)] = self.score(split, way)
        forgetting = self.forgetting(self.old_directions)
        watch(Progress(task, len(sets), len(sets), finished=True))
        samples = [sample for way in self.held_out["valid"] for sample in self._samples(way)]
        return Assessment(scores=scores, forgetting=forgetting, samples=samples)

    def score(self, split: str, direction: Direction) -> Score:
        pairs = self.held_out[split][direction]
        outputs = self._outputs(self.candidate, split, direction)
        # A direction's score must not drift with the languages that come after it.
        languages = self.candidate.view(direction).vocabulary.languages
        off_target = off_target_percent(outputs, pairs, direction.target, languages)
        return metrics.score(outputs, [pair[1] for pair in pairs], direction.target, off_target)

    def forgetting(self, directions: Iterable[Direction]) -> dict[str, Forgetting]:
        return {
            str(way): metrics.forgetting(
                self._outputs(self.parent, "valid", way),
                self._outputs(self.candidate, "valid", way),
                [reference for _, reference in self.held_out["valid"][way]],
                way.target,
            )
            for way in directions
        }

    def _samples(self, direction: Direction) -> list[Sample]:
        outputs = self._outputs(self.candidate, "valid", direction)[:_SAMPLES]
        return [
            Sample(direction=str(direction), source=source, reference=reference, output=output)
            for (source, reference), output in zip(
                self.held_out["valid"][direction], outputs, strict=False
            )
        ]

    def _outputs(self, lineage: Lineage, split: str, direction: Direction) -> list[str]:
        sources = [source for source, _ in self.held_out[split][direction]]
        path = self.stages.path("outputs", lineage.view(direction).key, direction, BEAM, sources)
        if not path.exists():
            _Outputs(lines=Translator(lineage).translate(sources, direction, clip=True)).write(path)
        return _Outputs.read(path).lines
