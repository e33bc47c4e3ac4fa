"""What the endpoint does with a request, apart from HTTP."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from starlette.concurrency import run_in_threadpool

from orchestrator.documents.rendering import AUTO
from orchestrator.engines.placement import directions_by_priority
from orchestrator.engines.translator import BEAM
from orchestrator.errors import InputError
from orchestrator.formats.html import visible_text
from orchestrator.languages import Direction, english_name
from orchestrator.serving import suggestions
from orchestrator.serving.batcher import Batcher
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

_SURE = 0.5
_UNCHANGED = Estimate(0, "model", None, is_calibrated=False)  # nothing was translated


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

    async def translate(self, request: TranslateRequest, usage: Usage) -> Translated:
        served = await self.version(request.version, usage)
        lineage, texts = served.translator.lineage, request.texts
        target, detections = lineage.target(request.target), None
        if request.source == AUTO:
            words = list(map(visible_text, texts)) if request.format == "html" else texts
            detections = await run_in_threadpool(_detect_sources, served, words, target)
            sources = [lineage.source(detection.language) for detection in detections]
        else:
            sources = [lineage.source(request.source)] * len(texts)

        places = defaultdict(list)
        for place, source in enumerate(sources):
            places[source].append(place)
        results = [
            TextTranslation([text], 0, 0) for text in texts
        ]  # for text in the target language
        count = min(BEAM, 1 + request.alternatives)  # a wider beam would change the best one
        rules = TextRules(tuple(request.glossary.items()))
        for source in places.keys() - {target}:
            direction = lineage.direction(source, target)
            usage.direction = str(direction) if len(places) == 1 else f"auto-{target}"
            batch = [
                Text(texts[place], request.format, rules, request.context)
                for place in places[source]
            ]
            translated = await self.batcher.translate(served, direction, batch, count)
            for place, result in zip(places[source], translated, strict=True):
                results[place] = result
        usage.source_tokens = sum(result.source_tokens for result in results)
        usage.target_tokens = sum(result.target_tokens for result in results)

        warnings = [list(map(Caveat.of, result.warnings)) for result in results]
        estimates = [result.estimate or _UNCHANGED for result in results]
        answers: dict[str, Sequence[object] | None] = {
            "confidence": [estimate.confidence for estimate in estimates],
            "calibrated": [estimate.is_calibrated for estimate in estimates],
            "origin": [estimate.origin for estimate in estimates],
            "match": [e.match for e in estimates] if any(e.match for e in estimates) else None,
            "translated_text": [result.candidates[0] for result in results],
            "alternatives": [r.candidates[1:] for r in results] if request.alternatives else None,
            "detected_language": detections,
            "warnings": warnings if any(warnings) else None,
            "route": [
                "direct" if source == target else served.translator.route(Direction(source, target))
                for source in sources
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
            target = lineage.target(request.target)
            [found] = await run_in_threadpool(_detect_sources, served, [request.q], target)
            if not found.confidence:  # a guess would put wrongly labelled text into a corpus
                raise InputError("cannot tell the language of q; give its code as source")
            source = found.language
        direction = lineage.direction(source, request.target)
        async with self._suggesting:
            await run_in_threadpool(
                suggestions.keep, self.live.model, direction, request.q, request.s
            )


def detect(served: Served, texts: list[str]) -> list[Detection]:
    """Each text's language among the model's sources; if none fits, the first at confidence 0."""
    first, listed = served.translator.lineage.vocabulary.sources[0], served.listed_codes
    found = [served.identifier.best(t) if any(map(str.isalpha, t)) else (None, 0) for t in texts]
    return [
        Detection(
            language=listed[code or first], confidence=round(100 * probability, 1) if code else 0
        )
        for code, probability in found
    ]


def _detect_sources(served: Served, texts: list[str], target: str) -> list[Detection]:
    """The language to translate each text from. One too short to tell goes with its list."""
    texts = [" ".join(texts), *texts]
    whole, *singly = (
        found if found.confidence and served.identifier.surely(text, _SURE) else None
        for text, found in zip(texts, detect(served, texts), strict=True)
    )
    if not whole:
        others = [code for code in served.translator.lineage.vocabulary.sources if code != target]
        whole = Detection(
            language=served.listed_codes[others[0] if others else target], confidence=0
        )
    return [detection or whole for detection in singly]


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
