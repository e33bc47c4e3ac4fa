"""Translates held-out text with a version and with its parent, and measures both."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.data.heldout import HeldOut
from orchestrator.engines.ctranslate_spec import is_expressible
from orchestrator.engines.translator import BEAM, Text, Translator
from orchestrator.evaluation import metrics
from orchestrator.evaluation.off_target import off_target_percent
from orchestrator.languages import Direction
from orchestrator.progress import Progress, Watcher
from orchestrator.store.garbage import OUTPUTS
from orchestrator.store.place import Damaged
from orchestrator.store.records import Assessment, Forgetting, Record, Route, Sample, Score
from orchestrator.store.stages import Stages

_SAMPLES = 5  # for each direction


class _Outputs(Record):
    lines: list[str]


@dataclass(frozen=True)
class Assessor:
    """Outputs are kept as stages, so a view that did not change is not decoded again."""

    parent: Translator
    candidate: Translator
    held_out: HeldOut
    stages: Stages

    def served(self, **choices: Any) -> "Assessor":
        """With other `int8` or `pivoted` directions for the candidate."""
        return replace(self, candidate=replace(self.candidate, **choices))

    def routed(self, task: str, watch: Watcher) -> "Assessor":
        """With the better route on validation for each zero-shot direction.

        An old one keeps its route, and so its output, for as long as it keeps its weights.
        """
        old, new = self.parent.lineage, self.candidate.lineage
        ways, pivoted = [way for way in self.held_out["valid"] if new.pivot(way)], []
        for done, way in enumerate(ways):
            watch(Progress(task, done, len(ways), f"{way} directly and through English"))
            if old.vocabulary.covers(way) and old.view(way).grafts == new.view(way).grafts:
                pivots = way in self.parent.pivoted
            else:
                scores = self._routes("valid", way)
                pivots = scores["pivot"].chrf > scores["direct"].chrf
            pivoted += [way] * pivots
        if ways:
            note = f"{len(pivoted)} of {len(ways)} go through English"
            watch(Progress(task, 1, 1, note, finished=True))
        return self.served(pivoted=pivoted)

    def quantised(self, max_loss: float, task: str, watch: Watcher) -> "Assessor":
        """With int8 for each direction in which it costs at most `max_loss` BLEU on validation."""
        legs = self.candidate.legs
        ways = [way for way in self.held_out["valid"] if all(map(is_expressible, legs(way)))]
        trial, passed = self.served(int8=ways), []
        for done, way in enumerate(ways):
            watch(Progress(task, done, len(ways), f"{way} in int8"))
            if self.tally("valid", way).bleu() - trial.tally("valid", way).bleu() <= max_loss:
                passed.append(way)
        watch(Progress(task, 1, 1, f"passes in {len(passed)} of {len(ways)} directions", True))
        return self.served(int8=passed)

    @property
    def old_directions(self) -> list[Direction]:
        """Those with validation text that the parent could translate too."""
        return list(filter(self.parent.lineage.vocabulary.covers, self.held_out["valid"]))

    def assess(self, task: str, watch: Watcher) -> Assessment:
        sets = [(split, way) for split, ways in self.held_out.items() for way in ways]
        scores: dict[str, dict[str, Score]] = {split: {} for split in self.held_out}
        routes: dict[str, dict[str, dict[Route, Score]]] = {split: {} for split in self.held_out}
        for done, (split, way) in enumerate(sets):
            watch(Progress(task, done, len(sets), f"{way} {split}"))
            if self.candidate.lineage.pivot(way):
                routes[split][str(way)] = both = self._routes(split, way)
                scores[split][str(way)] = both[self.candidate.route(way)]
            else:
                scores[split][str(way)] = self.score(split, way)
        forgetting = self.forgetting(self.old_directions)
        watch(Progress(task, len(sets), len(sets), finished=True))
        return Assessment(
            scores=scores,
            forgetting=forgetting,
            samples=[sample for way in self.held_out["valid"] for sample in self._samples(way)],
            int8=list(self.candidate.int8),
            pivoted=list(self.candidate.pivoted),
            routes=routes,
        )

    def score(self, split: str, direction: Direction) -> Score:
        pairs = self.held_out[split][direction]
        outputs = self._outputs(self.candidate, split, direction)
        # A direction's score must not drift with the languages that come after it.
        languages = self.candidate.lineage.view(direction).vocabulary.languages
        off_target = off_target_percent(outputs, pairs, direction.target, languages)
        return metrics.score(outputs, [pair[1] for pair in pairs], direction.target, off_target)

    def tally(self, split: str, direction: Direction) -> metrics.Tally:
        references = [reference for _, reference in self.held_out[split][direction]]
        outputs = self._outputs(self.candidate, split, direction)
        return metrics.Tally(outputs, references, direction.target)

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

    def _routes(self, split: str, direction: Direction) -> dict[Route, Score]:
        return {
            "direct": self.served(pivoted=()).score(split, direction),
            "pivot": self.served(pivoted=[direction]).score(split, direction),
        }

    def _samples(self, direction: Direction) -> list[Sample]:
        outputs = self._outputs(self.candidate, "valid", direction)[:_SAMPLES]
        return [
            Sample(direction=str(direction), source=source, reference=reference, output=output)
            for (source, reference), output in zip(
                self.held_out["valid"][direction], outputs, strict=False
            )
        ]

    def _outputs(self, translator: Translator, split: str, direction: Direction) -> list[str]:
        lines = [source for source, _ in self.held_out[split][direction]]
        int8 = direction in translator.int8
        precision = int8 and "balanced int8"  # a store may hold outputs of plain int8 under True
        for view in translator.legs(direction):
            file = self.stages.file(OUTPUTS, view.key, view.direction, precision, BEAM, lines)
            try:
                lines = _Outputs.read(file).lines
            except Damaged:  # or not there yet
                results = translator.translate_leg(view, int8, [Text(line) for line in lines])
                lines = [result.candidates[0] for result in results]
                _Outputs(lines=lines).write(file)
        return lines
