"""What the endpoint does with a request, apart from HTTP."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from starlette.concurrency import run_in_threadpool

from orchestrator.documents.rendering import AUTO
from orchestrator.engines.placement import directions_by_priority
from orchestrator.engines.translator import BEAM
from orchestrator.errors import InputError
from orchestrator.formats.html import visible_text
from orchestrator.languages import Direction, english_name
from orchestrator.serving import suggestions
from orchestrator.serving.batcher import Batcher
from orchestrator.serving.detection import detect, detect_in_list
from orchestrator.serving.live import LiveModel, Served
from orchestrator.serving.metrics import Usage
from orchestrator.serving.protocol import (
    Caveat,
    Detection,
    LanguageEntry,
    NamedLanguage,
    SuggestRequest,
    Translated,
    TranslateRequest,
)
from orchestrator.text.confidence import Estimate
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.rules import TextRules
from orchestrator.text.warnings import TextWarning

_SURE_ENOUGH_TO_STORE = 95  # percent; a guess would put wrongly labelled text into a corpus
_UNCHANGED = Estimate(0, "model", None, is_calibrated=False)  # nothing was translated


class Source(NamedTuple):
    """The language that a text is translated from, and what its caller must know about that."""

    language: str | None  # None if the text comes back unchanged
    detection: Detection | None = None
    caveat: Caveat | None = None

    def caveats(self, warnings: Iterable[TextWarning]) -> list[Caveat]:
        return [*filter(None, [self.caveat]), *map(Caveat.of, warnings)]


class Service:
    def __init__(self, live: LiveModel) -> None:
        self.live = live
        self.batcher = Batcher()
        self._suggesting = asyncio.Lock()  # so that waiting for the store takes up only one thread

    async def version(self, number: int | None, usage: Usage) -> Served:
        served = self.live.current
        if number not in (None, served.number):
            served = await run_in_threadpool(self.live.pinned, number)
        usage.version = served.number
        return served

    async def sources(
        self, served: Served, texts: Sequence[Text], asked: str, target: str
    ) -> list[Source]:
        """What to translate each text from: the language that was `asked` for, or its own."""
        if asked != AUTO:
            source = served.translator.lineage.source(asked)
            same = Caveat.unchanged("the source and the target are the same language", asked)
            return [Source(source) if source != target else Source(None, caveat=same)] * len(texts)
        return await run_in_threadpool(_detected_sources, served, texts, target)

    async def translate_texts(
        self,
        served: Served,
        texts: Sequence[Text],
        sources: Sequence[Source],
        target: str,
        usage: Usage,
        count: int = 1,
    ) -> list[TextTranslation]:
        """Up to `count` translations of each text, from its own source."""
        places = defaultdict(list)
        for place, source in enumerate(sources):
            if source.language:
                places[source.language].append(place)
        results = [TextTranslation([text.content], 0, 0) for text in texts]
        for language, its_places in places.items():
            direction = served.translator.lineage.direction(language, target)
            usage.direction = str(direction) if len(places) == 1 else f"auto-{target}"
            batch = [texts[place] for place in its_places]
            translated = await self.batcher.translate(served, direction, batch, count)
            for place, result in zip(its_places, translated, strict=True):
                results[place] = result
        usage.count(results)
        return results

    async def translate(self, request: TranslateRequest, usage: Usage) -> Translated:
        served = await self.version(request.version, usage)
        target = served.translator.lineage.target(request.target)
        rules = rules_with(request.glossary)
        texts = [Text(text, request.format, rules, request.context) for text in request.texts]
        sources = await self.sources(served, texts, request.source, target)
        count = min(BEAM, 1 + request.alternatives)  # a wider beam would change the best one
        results = await self.translate_texts(served, texts, sources, target, usage, count)

        warnings = [s.caveats(result.warnings) for s, result in zip(sources, results, strict=True)]
        estimates = [result.estimate or _UNCHANGED for result in results]
        answers: dict[str, Sequence[object] | None] = {
            "confidence": [estimate.confidence for estimate in estimates],
            "calibrated": [estimate.is_calibrated for estimate in estimates],
            "origin": [estimate.origin for estimate in estimates],
            "match": [e.match for e in estimates] if any(e.match for e in estimates) else None,
            "translated_text": [result.candidates[0] for result in results],
            "alternatives": [r.candidates[1:] for r in results] if request.alternatives else None,
            "detected_language": [s.detection for s in sources] if request.source == AUTO else None,
            "warnings": warnings if any(warnings) else None,
            "route": [
                served.translator.route(Direction(s.language, target)) if s.language else "direct"
                for s in sources
            ],
        }
        shaped = {
            key: values[0] if values and isinstance(request.q, str) else values
            for key, values in answers.items()
        }
        return Translated.model_validate(
            shaped | {"model": self.live.name, "version": served.number}
        )

    async def suggest(self, request: SuggestRequest, usage: Usage) -> None:
        served = await self.version(request.version, usage)
        lineage, source = served.translator.lineage, request.source
        if source == AUTO:
            found = await run_in_threadpool(detect, served, request.q)
            if found.sure and not found.supported:
                raise InputError(_foreign(found))
            if found.confidence < _SURE_ENOUGH_TO_STORE:
                raise InputError("cannot tell the language of the text for sure; give the source")
            source = found.language
        direction = lineage.direction(source, request.target)
        async with self._suggesting:
            await run_in_threadpool(
                suggestions.keep, self.live.model, direction, request.q, request.s
            )


_kept_rules = lru_cache(8)(TextRules)  # rules index their terms on first use, which takes time


def rules_with(glossary: Mapping[str, str]) -> TextRules:
    return _kept_rules(tuple(glossary.items()))


def _detected_sources(served: Served, texts: Sequence[Text], target: str) -> list[Source]:
    words = [visible_text(t.content) if t.format == "html" else t.content for t in texts]
    sources = []
    for text, found in zip(words, detect_in_list(served, words, target), strict=True):
        language, name = None, english_name(found.language)
        if found.language == served.listed_codes[target]:
            caveat = Caveat.unchanged(f"the text seems to be in {name} already", found.language)
        elif not found.supported:
            caveat = Caveat.unchanged(_foreign(found), found.language)
        else:
            language = served.translator.lineage.source(found.language)
            caveat = Caveat.guessed(found)
        is_doubtful = any(map(str.isalpha, text)) and not (language and found.sure)
        sources.append(Source(language, found, caveat if is_doubtful else None))
    return sources


def _foreign(found: Detection) -> str:
    name = english_name(found.language)
    return f"the text looks like {name}, which the model does not translate from"


@lru_cache(8)  # NLLB has 40,000 directions
def languages(served: Served) -> list[LanguageEntry]:
    translator, listed = served.translator, served.listed_codes
    vocabulary, entries = translator.lineage.vocabulary, []
    for code, language in vocabulary.languages.items():
        targets = [to for to in vocabulary.targets if to != code and language.reader]
        covered = list(filter(translator.lineage.covers, (Direction(code, to) for to in targets)))
        entry = LanguageEntry(
            code=listed[code],
            name=english_name(listed[code]),
            targets=[listed[d.target] for d in covered],
            pivot_targets=[listed[d.target] for d in covered if translator.route(d) == "pivot"],
            untested_targets=[listed[d.target] for d in covered if translator.is_untested(d)],
        )
        entries.append(entry)
    return entries


def first_direction(served: Served) -> dict[Literal["source", "target"], NamedLanguage]:
    """What a page offers at first: the oldest direction that was trained, or else any."""
    direction = next(iter(directions_by_priority(served.translator.lineage)))
    source, target = (served.listed_codes[code] for code in direction)
    return {
        "source": NamedLanguage(code=source, name=english_name(source)),
        "target": NamedLanguage(code=target, name=english_name(target)),
    }
