"""What a client asks before it translates: the languages, and how much it has used."""

from typing import Any, NamedTuple

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from orchestrator.languages import english_name
from orchestrator.serving.deepl.calls import Calls, glossary_direction
from orchestrator.serving.deepl.protocol import DeepLRequest, LanguagesRequest
from orchestrator.serving.live import Served
from orchestrator.serving.service import languages

_NO_LIMIT = 10**12  # clients expect a number
# Clients ask for these targets by a variant. A model that has only the language serves them all.
_VARIANTS = {"en": ("en-GB", "en-US"), "pt": ("pt-BR", "pt-PT"), "zh": ("zh-Hans",)}
_WITHDRAWN_TARGETS = ("en", "pt")  # the official clients refuse to send them


class _Language(NamedTuple):
    code: str
    is_source: bool
    is_target: bool


def account_routes(calls: Calls) -> APIRouter:
    router = APIRouter()

    @router.get("/v2/languages")
    @router.post("/v2/languages", include_in_schema=False)
    async def list_languages_v2(request: Request) -> list[dict[str, Any]]:
        """The source languages, or with type=target the target languages."""
        call = await calls.read(request, LanguagesRequest)
        listed = await run_in_threadpool(_languages, call.served)
        if call.fields.type == "source":
            return [_entry_v2(language) for language in listed if language.is_source]
        return [
            _entry_v2(language) | {"supports_formality": False}
            for language in listed
            if language.is_target and language.code not in _WITHDRAWN_TARGETS
        ]

    @router.get("/v3/languages")
    async def list_languages_v3(request: Request) -> list[dict[str, Any]]:
        """The languages, which are the same for text, documents and glossaries."""
        call = await calls.read(request, LanguagesRequest)
        return list(map(_entry_v3, await run_in_threadpool(_languages, call.served)))

    @router.get("/v2/glossary-language-pairs")
    async def list_glossary_pairs(request: Request) -> dict[str, Any]:
        """The directions that a glossary can have."""
        call = await calls.read(request, DeepLRequest)
        return {"supported_languages": await run_in_threadpool(_glossary_pairs, call.served)}

    @router.get("/v2/usage")
    @router.post("/v2/usage", include_in_schema=False)
    async def usage(request: Request) -> dict[str, int]:
        """The characters that this key has had translated through DeepL's routes."""
        call = await calls.read(request, DeepLRequest)
        count = await run_in_threadpool(call.count_characters, 0)
        return {"character_count": count, "character_limit": _NO_LIMIT}

    return router


def _languages(served: Served) -> list[_Language]:
    entries, listed = languages(served), []
    codes = {entry.code for entry in entries}
    targets = {target for entry in entries for target in entry.targets}
    for entry in entries:
        listed.append(_Language(entry.code, bool(entry.targets), entry.code in targets))
        if entry.code in targets:
            variants = (code for code in _VARIANTS.get(entry.code, ()) if code not in codes)
            listed += (_Language(code, is_source=False, is_target=True) for code in variants)
    return listed


def _entry_v2(language: _Language) -> dict[str, Any]:
    return {"language": language.code.upper(), "name": english_name(language.code)}


def _entry_v3(language: _Language) -> dict[str, Any]:
    return {
        "lang": language.code,
        "name": english_name(language.code),
        "status": "stable",
        "usable_as_source": language.is_source,
        "usable_as_target": language.is_target,
        "features": {name: {"status": "stable"} for name in ("glossary", "tag_handling")},
    }


def _glossary_pairs(served: Served) -> list[dict[str, str]]:
    directions = (glossary_direction(e.code, to) for e in languages(served) for to in e.targets)
    return [{"source_lang": d.source, "target_lang": d.target} for d in dict.fromkeys(directions)]
