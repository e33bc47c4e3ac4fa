"""DeepL's `/v2/translate`."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from orchestrator.documents.rendering import Rendering
from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.serving.deepl import tags
from orchestrator.serving.deepl.calls import Call, Calls, documented
from orchestrator.serving.deepl.protocol import TextRequest
from orchestrator.serving.service import Service, Source
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.rules import TextRules


def text_routes(calls: Calls) -> APIRouter:
    router = APIRouter()

    @router.post("/v2/translate", **documented(TextRequest))
    @router.get("/v2/translate", include_in_schema=False)
    async def translate_text(request: Request) -> dict[str, Any]:
        """Translate a list of texts."""
        call = await calls.read(request, TextRequest)
        translations = await _translate(calls.service, call)
        characters = sum(map(len, call.fields.text))
        # Not awaited, since the first count has to start a process.
        asyncio.get_running_loop().run_in_executor(None, call.count_characters, characters)
        return {"translations": translations}

    return router


async def _translate(service: Service, call: Call[TextRequest]) -> list[dict[str, Any]]:
    fields, served = call.fields, call.served
    is_html = fields.tag_handling == "html"
    if is_html and (fields.ignore_tags or fields.splitting_tags or fields.non_splitting_tags):
        raise InputError('lists of tags need tag_handling=xml; in HTML, use translate="no"')
    target, rules = served.translator.lineage.target(fields.target_lang), await call.rules(fields)
    format: Literal["text", "html"] = "html" if is_html else "text"

    if fields.tag_handling == "xml" or (fields.split_sentences != "1" and not is_html):
        runs = await run_in_threadpool(lambda: [tags.runs_of(text, fields) for text in fields.text])
        sources = await _sources(service, call, [Text(tags.words_of(r)) for r in runs], target)
        results = await _translate_runs(service, call, runs, sources, target, rules)
    else:
        texts = [Text(text, format, rules, fields.context) for text in fields.text]
        sources = await _sources(service, call, texts, target)
        results = await service.translate_texts(served, texts, sources, target, call.usage)

    translations = []
    for text, source, result in zip(fields.text, sources, results, strict=True):
        translation = {
            "detected_source_language": served.listed_codes[source.language or target].upper(),
            "text": result.candidates[0],
            "billed_characters": len(text),
        }
        warnings = source.caveats(result.warnings)
        translations.append(translation | ({"warnings": warnings} if warnings else {}))
    return translations


async def _sources(
    service: Service, call: Call[TextRequest], texts: Sequence[Text], target: str
) -> list[Source]:
    """DeepL's clients read no warnings, so a text in a foreign language has to be an error."""
    sources = await service.sources(call.served, texts, call.fields.source_lang, target)
    for number, (_, found, caveat) in enumerate(sources, start=1):
        is_foreign = (
            found and not found.supported and found.language != call.served.listed_codes[target]
        )
        if is_foreign and caveat:
            raise InputError(
                f"text {number} was {caveat.message}; if that is wrong, give source_lang"
            )
    return sources


async def _translate_runs(
    service: Service,
    call: Call[TextRequest],
    runs: Sequence[list[tags.Run]],
    sources: Sequence[Source],
    target: str,
    rules: TextRules,
) -> list[TextTranslation]:
    """Render each text as a file is rendered, again and again until it lacks no translation."""
    known: dict[str, dict[Text, TextTranslation]] = defaultdict(dict)  # by source language
    results = [TextTranslation([text], 0, 0) for text in call.fields.text]

    def render() -> dict[tuple[str, Text], Source]:
        missing: dict[tuple[str, Text], Source] = {}
        for place, source in enumerate(sources):
            if language := source.language:
                rendering = Rendering(Direction(language, target), known[language])
                text = tags.render(runs[place], rendering)
                warnings = [finding.warning for finding in rendering.findings]
                results[place] = TextTranslation([text], 0, 0, warnings)
                missing |= {
                    (language, t): source for t in rendering.texts if t not in known[language]
                }
        return missing

    while missing := await run_in_threadpool(render):
        texts = [text._replace(rules=rules, context=call.fields.context) for _, text in missing]
        translated = await service.translate_texts(
            call.served, texts, list(missing.values()), target, call.usage
        )
        for (language, text), translation in zip(missing, translated, strict=True):
            known[language][text] = translation
    return results
