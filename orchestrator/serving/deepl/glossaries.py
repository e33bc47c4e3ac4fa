"""DeepL's glossaries. One of v3 has a dictionary for each direction; v2 sees those with one."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from orchestrator.errors import InputError
from orchestrator.serving.deepl.calls import Call, Calls, documented, glossary_direction
from orchestrator.serving.deepl.entries import as_tsv, checked_size, dictionary_of
from orchestrator.serving.deepl.protocol import (
    DeepLRequest,
    DictionaryChoice,
    DictionaryRequest,
    Entries,
    GlossaryPatch,
    GlossaryRequestV2,
    GlossaryRequestV3,
)
from orchestrator.store.glossaries import Dictionary, Glossary, UnknownGlossary

Json = dict[str, Any]
T = TypeVar("T")


def glossary_routes(calls: Calls) -> APIRouter:
    router = APIRouter()
    writing = asyncio.Lock()  # so that waiting for the store's lock takes up only one thread

    async def written(write: Callable[..., T], *arguments: object) -> T:
        async with writing:
            return await run_in_threadpool(write, *arguments)

    async def listed(request: Request) -> list[Glossary]:
        call = await calls.read(request, DeepLRequest)
        return await run_in_threadpool(lambda: call.glossaries().all())

    async def found(request: Request, glossary_id: str) -> Glossary:
        return await run_in_threadpool(_get, await calls.read(request, DeepLRequest), glossary_id)

    @router.post("/v2/glossaries", status_code=201, **documented(GlossaryRequestV2))
    async def create_glossary_v2(request: Request) -> Json:
        call = await calls.read(request, GlossaryRequestV2)
        return _as_v2(await written(_create, call, call.fields.name, [call.fields]))

    @router.post("/v3/glossaries", status_code=201, **documented(GlossaryRequestV3))
    async def create_glossary_v3(request: Request) -> Json:
        call = await calls.read(request, GlossaryRequestV3)
        name, dictionaries = call.fields.name, call.fields.dictionaries
        return _as_v3(await written(_create, call, name, dictionaries))

    @router.get("/v2/glossaries")
    async def list_glossaries_v2(request: Request) -> Json:
        return {
            "glossaries": [_as_v2(g) for g in await listed(request) if len(g.dictionaries) == 1]
        }

    @router.get("/v3/glossaries")
    async def list_glossaries_v3(request: Request) -> Json:
        return {"glossaries": list(map(_as_v3, await listed(request)))}

    @router.get("/v2/glossaries/{glossary_id}")
    async def get_glossary_v2(request: Request, glossary_id: str) -> Json:
        return _as_v2(await found(request, glossary_id))

    @router.get("/v3/glossaries/{glossary_id}")
    async def get_glossary_v3(request: Request, glossary_id: str) -> Json:
        return _as_v3(await found(request, glossary_id))

    @router.get("/v2/glossaries/{glossary_id}/entries")
    async def get_entries_v2(request: Request, glossary_id: str) -> Response:
        dictionary = _only_dictionary(await found(request, glossary_id))
        return Response(as_tsv(dictionary), media_type="text/tab-separated-values")

    @router.get("/v3/glossaries/{glossary_id}/entries")
    async def get_entries_v3(request: Request, glossary_id: str) -> Json:
        """The entries for source_lang and target_lang."""
        call = await calls.read(request, DictionaryChoice)
        dictionary = _chosen(await run_in_threadpool(_get, call, glossary_id), call.fields)
        entries = {"entries": as_tsv(dictionary), "entries_format": "tsv"}
        return {"dictionaries": [_summary(dictionary) | entries]}

    @router.delete("/v2/glossaries/{glossary_id}", status_code=204)
    @router.delete("/v3/glossaries/{glossary_id}", status_code=204)
    async def delete_glossary(request: Request, glossary_id: str) -> None:
        call = await calls.read(request, DeepLRequest)
        await written(lambda: call.glossaries().delete(glossary_id))

    @router.patch("/v3/glossaries/{glossary_id}", **documented(GlossaryPatch))
    async def edit_glossary(request: Request, glossary_id: str) -> Json:
        """Rename a glossary, or add entries to it."""
        call = await calls.read(request, GlossaryPatch)
        return _as_v3(await written(_patch, call, glossary_id))

    @router.put("/v3/glossaries/{glossary_id}/dictionaries", **documented(DictionaryRequest))
    async def replace_dictionary(request: Request, glossary_id: str) -> Json:
        call = await calls.read(request, DictionaryRequest)
        return _summary(await written(_replace_dictionary, call, glossary_id))

    @router.delete("/v3/glossaries/{glossary_id}/dictionaries", status_code=204)
    async def delete_dictionary(request: Request, glossary_id: str) -> None:
        """Remove the entries for source_lang and target_lang."""
        call = await calls.read(request, DictionaryChoice)
        await written(_delete_dictionary, call, glossary_id)

    return router


def _get(call: Call[Any], glossary_id: str) -> Glossary:
    return call.glossaries().get(glossary_id)


def _create(call: Call[Any], name: str, given: Sequence[Entries]) -> Glossary:
    dictionaries = [dictionary_of(entries, call.served) for entries in given]
    if len({dictionary.direction for dictionary in dictionaries}) < len(dictionaries):
        raise InputError("a glossary may have one dictionary for each direction")
    return call.glossaries().create(name, dictionaries)


def _patch(call: Call[GlossaryPatch], glossary_id: str) -> Glossary:
    additions = [dictionary_of(entries, call.served) for entries in call.fields.dictionaries]

    def edit(glossary: Glossary) -> Glossary:
        for new in additions:
            old = glossary.dictionary(new.direction) or new
            merged = new.changed(entries=old.entries | new.entries)
            glossary = glossary.with_dictionary(checked_size(merged))
        return glossary.changed(name=call.fields.name or glossary.name)

    return call.glossaries().change(glossary_id, edit)


def _replace_dictionary(call: Call[DictionaryRequest], glossary_id: str) -> Dictionary:
    dictionary = dictionary_of(call.fields, call.served)
    call.glossaries().change(glossary_id, lambda glossary: glossary.with_dictionary(dictionary))
    return dictionary


def _delete_dictionary(call: Call[DictionaryChoice], glossary_id: str) -> None:
    def edit(glossary: Glossary) -> Glossary:
        doomed = _chosen(glossary, call.fields)
        return glossary.changed(dictionaries=[d for d in glossary.dictionaries if d is not doomed])

    call.glossaries().change(glossary_id, edit)


def _chosen(glossary: Glossary, choice: DictionaryChoice) -> Dictionary:
    direction = glossary_direction(choice.source_lang, choice.target_lang)
    if not (dictionary := glossary.dictionary(direction)):
        raise UnknownGlossary(f"the glossary has no dictionary for {direction}")
    return dictionary


def _only_dictionary(glossary: Glossary) -> Dictionary:
    if (count := len(glossary.dictionaries)) != 1:
        raise InputError(f"the glossary has {count} dictionaries; use /v3/glossaries")
    return glossary.dictionaries[0]


def _summary(dictionary: Dictionary) -> Json:
    source, target = dictionary.direction
    return {"source_lang": source, "target_lang": target, "entry_count": len(dictionary.entries)}


def _heading(glossary: Glossary) -> Json:
    created = glossary.created.strftime("%Y-%m-%dT%H:%M:%S.%fZ")  # clients need the fraction
    return {"glossary_id": glossary.id, "name": glossary.name, "creation_time": created}


def _as_v2(glossary: Glossary) -> Json:
    return _heading(glossary) | {"ready": True} | _summary(_only_dictionary(glossary))


def _as_v3(glossary: Glossary) -> Json:
    return _heading(glossary) | {"dictionaries": list(map(_summary, glossary.dictionaries))}
