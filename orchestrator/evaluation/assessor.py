"""Translates held-out text with a version and with its parent, and measures both."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.data.heldout import HeldOut
from orchestrator.engines.ctranslate_spec import is_expressible
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import BEAM, Translator
from orchestrator.evaluation import metrics
from orchestrator.evaluation.off_target import off_target_percent
from orchestrator.languages import Direction
from orchestrator.models.lineage import Lineage
from orchestrator.progress import Progress, Watcher
from orchestrator.store.garbage import OUTPUTS
from orchestrator.store.place import Damaged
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
    parent_int8: Sequence[Direction] = ()
    int8: Sequence[Direction] = ()
    pool: EnginePool = field(default_factory=lambda: EnginePool(memory=0))

    def quantised(self, max_loss: float, task: str, watch: Watcher) -> "Assessor":
        """With int8 for each direction in which it costs at most `max_loss` BLEU on validation."""
        ways = [way for way in self.held_out["valid"] if is_expressible(self.candidate.view(way))]
        trial, passed = replace(self, int8=ways), []
        for done, way in enumerate(ways):
            watch(Progress(task, done, len(ways), f"{way} in int8"))
            if self.score("valid", way).bleu - trial.score("valid", way).bleu <= max_loss:
                passed.append(way)
        watch(Progress(task, 1, 1, f"passes in {len(passed)} of {len(ways)} directions", True))
        return replace(self, int8=passed)

    @property
    def old_directions(self) -> list[Direction]:
        """Those with validation text that the parent could translate too."""
        return [way for way in self.held_out["valid"] if self.parent.vocabulary.covers(way)]

    def assess(self, task: str, watch: Watcher) -> Assessment:
        sets = [(split, way) for split, ways in self.held_out.items() for way in ways]
        scores: dict[str, dict[str, Score]] = {split: {} for split in self.held_out}
        for done, (split, way) in enumerate(sets):
            watch(Progress(task, done, len(sets), f"{way} {split}"))
            scores[split][str(way)] = self.score(split, way)
        forgetting = self.forgetting(self.old_directions)
        watch(Progress(task, len(sets), len(sets), finished=True))
        samples = [sample for way in self.held_out["valid"] for sample in self._samples(way)]
        return Assessment(
            scores=scores, forgetting=forgetting, samples=samples, int8=list(self.int8)
        )

    def score(self, split: str, direction: Direction) -> Score:
        pairs = self.held_out[split][direction]
        outputs = self._outputs(self._after, split, direction)
        # A direction's score must not drift with the languages that come after it.
        languages = self.candidate.view(direction).vocabulary.languages
        off_target = off_target_percent(outputs, pairs, direction.target, languages)
        return metrics.score(outputs, [pair[1] for pair in pairs], direction.target, off_target)

    def tally(self, split: str, direction: Direction) -> metrics.Tally:
        references = [reference for _, reference in self.held_out[split][direction]]
        outputs = self._outputs(self._after, split, direction)
        return metrics.Tally(outputs, references, direction.target)

    def forgetting(self, directions: Iterable[Direction]) -> dict[str, Forgetting]:
        return {
            str(way): metrics.forgetting(
                self._outputs(self._before, "valid", way),
                self._outputs(self._after, "valid", way),
                [reference for _, reference in self.held_out["valid"][way]],
                way.target,
            )
            for way in directions
        }

    @property
    def _before(self) -> Translator:
        return Translator(self.parent, self.pool, self.parent_int8)

    @property
    def _after(self) -> Translator:
        return Translator(self.candidate, self.pool, self.int8)

    def _samples(self, direction: Direction) -> list[Sample]:
        outputs = self._outputs(self._after, "valid", direction)[:_SAMPLES]
        return [
            Sample(direction=str(direction), source=source, reference=reference, output=output)
            for (source, reference), output in zip(
                self.held_out["valid"][direction], outputs, strict=False
            )
        ]

    def _outputs(self, translator: Translator, split: str, direction: Direction) -> list[str]:
        sources = [source for source, _ in self.held_out[split][direction]]
        view, int8 = translator.lineage.view(direction), direction in translator.int8
        file = self.stages.file(OUTPUTS, view.key, direction, int8, BEAM, sources)
        try:
            return _Outputs.read(file).lines
        except Damaged:  # or not there yet
            outputs = _Outputs(lines=translator.translate(sources, direction))
            outputs.write(file)
            return outputs.lines
