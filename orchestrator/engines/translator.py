"""Text in, text out: the one path that scoring, the command line and the endpoint share."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

from orchestrator.engines.placement import EngineRequest, directions_by_priority
from orchestrator.engines.pool import EnginePool
from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.memory.memory import Memory, recall
from orchestrator.memory.stored import Memories
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.view import View
from orchestrator.precision import Precision
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Assessment, Calibration, Route, Terminology
from orchestrator.text.checks import failures
from orchestrator.text.layer import Text, TextLayer, TextTranslation
from orchestrator.text.rules import TextRules
from orchestrator.text.search import Beam, Query
from orchestrator.text.warnings import TextWarning

BEAM = 4
MAX_BEAM = 32

ViewSearch = Callable[[View, Precision, list[Query]], list[Beam]]


@dataclass(frozen=True)
class Translator:
    """Translates with one version.

    `precisions` has the directions that are not served as the base is. `routes` has those that were
    scored, and a zero-shot direction that was not goes by `default_route`.
    """

    lineage: Lineage
    pool: EnginePool = field(default_factory=EnginePool)
    precisions: Mapping[Direction, Precision] = field(default_factory=dict)
    routes: Mapping[str, Route] = field(default_factory=dict)
    default_route: Route = "direct"
    terminology: Terminology = field(default_factory=Terminology)
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)
    memories: Memories = field(default_factory=Memories)

    @classmethod
    def of(cls, model: StoredModel, number: int, pool: EnginePool) -> Self:
        """The version's model alone, as it is scored."""
        lineage = Lineage.open(model.overlay_folders(number))
        translator = cls(lineage, pool, terminology=model.terminology(number))
        return translator.scored_as(model.ancestry(number)[-1].assessment)

    @classmethod
    def served(cls, model: StoredModel, number: int, pool: EnginePool) -> Self:
        """The version as users get it: its model and its translation memory."""
        return replace(cls.of(model, number, pool), memories=Memories.of(model, number))

    def scored_as(self, assessment: Assessment) -> Self:
        """In the precision and on the routes that the gate judged."""
        return replace(
            self,
            precisions=assessment.precisions,
            routes=assessment.served_routes,
            default_route=assessment.default_route,
            calibrations=assessment.calibrations,
        )

    def precision(self, direction: Direction) -> Precision:
        return self.precisions.get(direction, self.lineage.architecture.precision)

    def route(self, direction: Direction) -> Route:
        route = self.routes.get(str(direction), self.default_route)
        pivots = route == "pivot" or not self.lineage.is_direct(direction)
        return "pivot" if pivots and self.lineage.pivot(direction) else "direct"

    def is_untested(self, direction: Direction) -> bool:
        """Whether it is served directly, although nothing trained or scored it."""
        is_known = str(direction) in self.routes or self.lineage.was_trained(direction)
        return not is_known and self.route(direction) == "direct"

    def legs(self, direction: Direction) -> list[View]:
        """The views that a text passes through, in order."""
        is_pivoted = self.route(direction) == "pivot"
        return self.lineage.pivot(direction) if is_pivoted else [self.lineage.view(direction)]

    def needs(self, direction: Direction, memory: Memory | None = None) -> list[EngineRequest]:
        """The engines that a direction runs on."""
        needs = [EngineRequest(view, self.precision(direction)) for view in self.legs(direction)]
        is_steered = len(needs) == 1 and (memory or self.memories[direction]).can_steer
        return [*needs, needs[0]._replace(is_steered=True)] if is_steered else needs

    def with_engines_assigned(self) -> Self:
        """For a server: the directions that do not fit the pool's memory share one base."""
        with_memory = filter(self.lineage.covers, self.memories)  # pairs outlast their language
        directions = itertools.chain(directions_by_priority(self.lineage), with_memory)
        needs = (need for direction in directions for need in self.needs(direction))
        return replace(self, pool=self.pool.with_engines_assigned(needs))

    def rules(self, direction: Direction) -> TextRules:
        """The glossary and the patterns that the version carries for a direction."""
        if direction not in self._rules:
            terms = tuple(self.terminology.glossary.get(str(direction), ()))
            self._rules[direction] = TextRules(terms, tuple(self.terminology.protect))
        return self._rules[direction]

    def try_out(self) -> None:
        """Load the newest weights and translate with them, which fails if they are unusable."""
        newest = self.lineage.overlays[-1].header.trained
        directions = itertools.chain(newest, directions_by_priority(self.lineage))
        if direction := next(directions, None):  # a causal base without corpora has none yet
            self.translate(["a"], direction)

    def translate(self, texts: Sequence[str], direction: Direction, beam: int = BEAM) -> list[str]:
        results = self.translate_texts([Text(text) for text in texts], direction, beam)
        return [result.candidates[0] for result in results]

    def translate_texts(
        self,
        texts: Sequence[Text],
        direction: Direction,
        beam: int = BEAM,
        count: int = 1,
        search: ViewSearch | None = None,
        memory: Memory | None = None,
    ) -> list[TextTranslation]:
        """Up to `count` translations of each text. All their sentences are decoded together.

        A server passes a `search` that waits for its turn at this translator's own. A `memory`
        takes the place of the version's.
        """
        if not 1 <= beam <= MAX_BEAM:
            raise InputError(f"the beam must be from 1 to {MAX_BEAM}, not {beam}")
        precision, memory = self.precision(direction), memory or self.memories[direction]
        search = search or partial(self._with_room(direction, memory).search, beam=beam)

        def translate_leg(view: View, leg_texts: list[Text]) -> list[TextTranslation]:
            matcher = memory if view.direction == direction else None
            return self.translate_leg(view, precision, leg_texts, count, search, matcher)

        recalled = [recall(memory, text) for text in texts]
        unknown = [text for text, known in zip(texts, recalled, strict=True) if not known]
        made = iter(self.through_legs(unknown, direction, translate_leg))
        return [known or self._judged(next(made), direction) for known in recalled]

    def _with_room(self, direction: Direction, memory: Memory) -> Self:
        """With only the engine that steers, if the usual one does not fit the pool beside it."""
        if not memory.can_steer:
            return self
        return replace(self, pool=self.pool.with_engines_assigned(self.needs(direction, memory)))

    def _judged(self, result: TextTranslation, direction: Direction) -> TextTranslation:
        estimate = result.evidence.estimate(self.calibrations.get(str(direction)))
        untested = [TextWarning("route", str(direction))] if self.is_untested(direction) else []
        return result._replace(estimate=estimate, warnings=[*result.warnings, *untested])

    def through_legs(
        self,
        texts: Sequence[Text],
        direction: Direction,
        translate_leg: Callable[[View, list[Text]], list[TextTranslation]],
    ) -> list[TextTranslation]:
        """A pivot's first leg puts in the direction's glossary terms, and its second keeps them."""
        first, *second = self.legs(direction)
        texts = self._with_rules(texts, direction)
        if not second:
            return translate_leg(first, texts)
        halfway = translate_leg(first, self._with_rules(texts, first.direction))
        onward = [
            Text(
                half.candidates[0],
                text.format,
                text.rules.keeping_terms_of(text.content, direction.source),
            )
            for text, half in zip(texts, halfway, strict=True)
        ]
        results = translate_leg(second[0], self._with_rules(onward, second[0].direction))
        return list(map(TextTranslation.then, halfway, results))

    def _with_rules(self, texts: Sequence[Text], direction: Direction) -> list[Text]:
        """Each text's own rules, and under them the version's."""
        rules = {
            given: given.over(self.rules(direction)) for given in {text.rules for text in texts}
        }
        return [text._replace(rules=rules[text.rules]) for text in texts]

    def translate_leg(
        self,
        view: View,
        precision: Precision,
        texts: Sequence[Text],
        count: int = 1,
        search: ViewSearch | None = None,
        memory: Memory | None = None,
    ) -> list[TextTranslation]:
        if (key := (view.key, view.direction)) not in self._layers:
            self._layers[key] = TextLayer(
                view.vocabulary,
                view.direction,
                lambda ids: view.output_limit(view.frame.around(ids)),
            )
        own_search = partial(search or self.search, view, precision)
        return self._layers[key].translate(texts, own_search, count, memory)

    def search(
        self, view: View, precision: Precision, queries: list[Query], beam: int = BEAM
    ) -> list[Beam]:
        """In an added language, a sentence that loops is searched again with repeats forbidden.

        A checkpoint that has learned a language from little text can fill a whole beam with loops.
        """
        beams = self._generate(view, precision, queries, beam, without_repeats=False)
        if not view.target.retries_loops:
            return beams
        looping = [n for n, query in enumerate(queries) if _loops(view, query, beams[n])]
        again = self._generate(view, precision, [queries[place] for place in looping], beam, True)
        for place, found in zip(looping, again, strict=True):
            beams[place] = found
        return beams

    def _generate(
        self,
        view: View,
        precision: Precision,
        queries: list[Query],
        beam: int,
        without_repeats: bool,
    ) -> list[Beam]:
        sources = [view.frame.around(query.ids) for query in queries]
        if not sources:  # text without words loads no engine
            return []
        limits = list(map(view.output_limit, sources))
        if queries[0].examples:
            engine, examples = self.pool.steerable(view, precision), [q.examples for q in queries]
            return engine.generate(
                view, sources, beam, limits, beam, examples, without_repeats=without_repeats
            )
        generate = self.pool.engine(view, precision).generate
        return generate(view, sources, beam, limits, beam, without_repeats=without_repeats)

    @cached_property
    def _rules(self) -> dict[Direction, TextRules]:
        return {}

    @cached_property
    def _layers(self) -> dict[tuple[str, Direction], TextLayer]:
        return {}


def _loops(view: View, query: Query, beam: Beam) -> bool:
    """Whether the best hypothesis would get the warning `looping`."""
    source = view.vocabulary.source_tokenizer(view.direction.source).decode(query.ids)
    output = view.vocabulary.target_tokenizer(view.direction.target).decode(beam[0].ids)
    return any(warning.kind == "looping" for warning in failures(source, output))
