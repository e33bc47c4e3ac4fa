"""Translates held-out text with a version and with its parent, and measures both."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from orchestrator.corpora.heldout import CORRECTIONS, HeldOut
from orchestrator.corpora.identification import samples_of
from orchestrator.engines.ctranslate_spec import is_expressible
from orchestrator.engines.search import Overflow
from orchestrator.engines.translator import Translator
from orchestrator.evaluation import metrics
from orchestrator.evaluation.metric import Metric, SentenceStats
from orchestrator.evaluation.off_target import off_target_percent
from orchestrator.evaluation.outputs import cached_leg
from orchestrator.evaluation.worst import worst_lines
from orchestrator.languages import Direction
from orchestrator.precision import Precision
from orchestrator.progress import Progress, Watcher
from orchestrator.store.records import Assessment, Flaw, Forgetting, Route, Sample, Score
from orchestrator.store.stages import Stages
from orchestrator.text.layer import Text, TextTranslation

_SAMPLES = 5  # for each direction


@dataclass(frozen=True)
class Evaluator:
    """Outputs are kept as stages, so a view that did not change is not decoded again."""

    parent: Translator
    candidate: Translator
    held_out: HeldOut
    stages: Stages

    def served(self, **choices: Any) -> "Evaluator":
        """With other `precisions` or `routes` for the candidate."""
        return replace(self, candidate=replace(self.candidate, **choices))

    def choose_routes(self, task: str, watch: Watcher) -> "Evaluator":
        """With the better route on validation for each zero-shot direction.

        One that the parent scored keeps its route, and so its output, while it keeps its weights.
        """
        old, new = self.parent.lineage, self.candidate.lineage
        directions, routes = (
            list(filter(self._has_both_routes, self.held_out["valid"])),
            dict[str, Route](),
        )
        for done, direction in enumerate(directions):
            watch(Progress(task, done, len(directions), f"{direction} directly and by pivot"))
            was_direct = str(direction) in self.parent.routes and old.is_direct(direction)
            if was_direct and old.view(direction).overlays == new.view(direction).overlays:
                routes[str(direction)] = self.parent.route(direction)
            else:
                scores = self._routes("valid", direction)
                routes[str(direction)] = max(scores, key=lambda route: scores[route].chrf)
        if directions:
            pivoted = [*routes.values()].count("pivot")
            note = f"{pivoted} of {len(directions)} go through a third language"
            watch(Progress(task, 1, 1, note, finished=True))
        return self.served(routes=routes)

    def choose_precisions(
        self, precision: Precision, max_loss: float, task: str, watch: Watcher
    ) -> "Evaluator":
        """With `precision` for each direction that loses at most `max_loss` BLEU on validation."""
        directions, passed = list(self.held_out["valid"]), {}
        if precision == "int8":  # which only CTranslate2 has
            directions = [d for d in directions if all(map(is_expressible, self.candidate.legs(d)))]
        trial = self.served(precisions=dict.fromkeys(directions, precision))
        for done, direction in enumerate(directions):
            watch(Progress(task, done, len(directions), f"{direction} in {precision}"))
            bleu = self.bleu_stats("valid", direction).score()
            with suppress(Overflow):
                if bleu - trial.bleu_stats("valid", direction).score() <= max_loss:
                    passed[direction] = precision
        note = f"passes in {len(passed)} of {len(directions)} directions"
        watch(Progress(task, 1, 1, note, finished=True))
        return self.served(precisions=passed)

    @property
    def old_directions(self) -> list[Direction]:
        """Those with validation text that the parent could translate too."""
        return list(filter(self.parent.lineage.covers, self.held_out["valid"]))

    def may_change(self, direction: Direction) -> bool:
        """Whether both translate it, and with other weights, precision or terms."""
        if not all(side.lineage.covers(direction) for side in (self.parent, self.candidate)):
            return False
        before, after = (
            ([view.key for view in t.legs(direction)], t.precision(direction), t.terminology)
            for t in (self.parent, self.candidate)
        )
        return before != after

    def worst(self, direction: Direction) -> dict[Flaw, list[Sample]]:
        translations = self.translations(self.candidate, "valid", direction)
        return worst_lines(self._lines(direction), translations)

    def assess(self, task: str, watch: Watcher) -> Assessment:
        scores, routes = self._score_splits(list(self.held_out), task, watch)
        hubs = self._hubs(direction for split in self.held_out.values() for direction in split)

        def served_in(precision: Precision) -> list[Direction]:
            return [one for one, served in self.candidate.precisions.items() if served == precision]

        valid = self.held_out["valid"]
        return Assessment(
            scores=scores,
            forgetting=self.forgetting(self.old_directions),
            corrections=self.forgetting(self.held_out.get(CORRECTIONS, ()), CORRECTIONS),
            samples=[sample for direction in valid for sample in _spread(self._lines(direction))],
            worst={str(direction): self.worst(direction) for direction in valid},
            int8=served_in("int8"),
            float16=served_in("float16"),
            bfloat16=served_in("bfloat16"),
            pivoted=list(hubs),
            hubs={str(direction): hub for direction, hub in hubs.items()},
            routes=routes,
            default_route=self.candidate.default_route,
        )

    def with_test_scores(self, assessment: Assessment, task: str, watch: Watcher) -> Assessment:
        """The candidate's `assessment`, with its scores on this evaluator's test text."""
        scores, routes = self._score_splits(["test"], task, watch)
        hubs = self._hubs([*assessment.pivoted, *self.held_out["test"]])
        return assessment.changed(
            scores=assessment.scores | scores,
            routes=assessment.routes | routes,
            pivoted=list(hubs),
            hubs={str(direction): hub for direction, hub in hubs.items()},
        )

    def score(self, split: str, direction: Direction) -> Score:
        pairs = self.held_out[split][direction]
        translations = self.translations(self.candidate, split, direction)
        outputs = [translation.candidates[0] for translation in translations]
        # A direction's score must not drift with the languages that come after it.
        lineage = self.candidate.lineage
        views = (
            [lineage.view(direction)] if lineage.is_direct(direction) else lineage.pivot(direction)
        )
        languages = dict.fromkeys(code for view in views for code in view.vocabulary.languages)
        samples = samples_of(self.held_out)
        off_target = off_target_percent(outputs, pairs, direction.target, languages, samples)
        score = metrics.score(outputs, [pair[1] for pair in pairs], direction.target, off_target)
        return metrics.with_integrity(score, translations)

    def bleu_stats(self, split: str, direction: Direction) -> SentenceStats:
        return self.stats(metrics.Bleu, split, direction)

    def stats(self, metric: type[Metric], split: str, direction: Direction) -> SentenceStats:
        references = [reference for _, reference in self.held_out[split][direction]]
        outputs = self.outputs(self.candidate, split, direction)
        return metric(references, direction.target).measure(outputs)

    def forgetting(
        self, directions: Iterable[Direction], split: str = "valid"
    ) -> dict[str, Forgetting]:
        return {
            str(direction): metrics.forgetting(
                self.outputs(self.parent, split, direction),
                self.outputs(self.candidate, split, direction),
                [reference for _, reference in self.held_out[split][direction]],
                direction.target,
            )
            for direction in directions
        }

    def _score_splits(
        self, splits: list[str], task: str, watch: Watcher
    ) -> tuple[dict[str, dict[str, Score]], dict[str, dict[str, dict[Route, Score]]]]:
        """Each direction as it is served, and zero-shot ones on both routes."""
        sets = [(split, direction) for split in splits for direction in self.held_out[split]]
        scores: dict[str, dict[str, Score]] = {split: {} for split in splits}
        routes: dict[str, dict[str, dict[Route, Score]]] = {split: {} for split in splits}
        for done, (split, direction) in enumerate(sets):
            watch(Progress(task, done, len(sets), f"{direction} {split}"))
            if self._has_both_routes(direction):
                routes[split][str(direction)] = both = self._routes(split, direction)
                scores[split][str(direction)] = both[self.candidate.route(direction)]
            else:
                scores[split][str(direction)] = self.score(split, direction)
        watch(Progress(task, len(sets), len(sets), finished=True))
        return scores, routes

    def _hubs(self, directions: Iterable[Direction]) -> dict[Direction, str]:
        """For those that go through a third language, that language."""
        return {
            direction: self.candidate.legs(direction)[0].direction.target
            for direction in directions
            if self.candidate.route(direction) == "pivot"
        }

    def _has_both_routes(self, direction: Direction) -> bool:
        lineage = self.candidate.lineage
        return lineage.is_direct(direction) and bool(lineage.pivot(direction))

    def _routes(self, split: str, direction: Direction) -> dict[Route, Score]:
        return {
            "direct": self.served(routes={str(direction): "direct"}).score(split, direction),
            "pivot": self.served(routes={str(direction): "pivot"}).score(split, direction),
        }

    def _lines(self, direction: Direction) -> list[Sample]:
        """Every validation pair, with what the candidate and the parent make of it."""
        pairs, name = self.held_out["valid"][direction], str(direction)
        outputs = self.outputs(self.candidate, "valid", direction)
        is_old = direction in self.old_directions
        earlier = self.outputs(self.parent, "valid", direction) if is_old else [None] * len(pairs)
        return [
            Sample(direction=name, source=source, reference=reference, output=output, before=before)
            for (source, reference), output, before in zip(pairs, outputs, earlier, strict=True)
        ]

    def outputs(self, translator: Translator, split: str, direction: Direction) -> list[str]:
        return [result.candidates[0] for result in self.translations(translator, split, direction)]

    def translations(
        self, translator: Translator, split: str, direction: Direction
    ) -> list[TextTranslation]:
        texts = [Text(source) for source, _ in self.held_out[split][direction]]
        cached = partial(cached_leg, self.stages, translator, translator.precision(direction))
        return translator.through_legs(texts, direction, cached)


def _spread(lines: list[Sample]) -> list[Sample]:
    """From all over the text, since a catalogue's first lines are much alike."""
    return lines[:: max(1, len(lines) // _SAMPLES)][:_SAMPLES]
