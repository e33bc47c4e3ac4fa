"""DeepL's `/v2/document`: an upload is answered at once, and the client asks until it is done."""

import asyncio
import secrets
from pathlib import PurePath
from typing import Any, Literal

from fastapi import APIRouter, BackgroundTasks, HTTPException, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from orchestrator.errors import InputError
from orchestrator.serving import downloads, shelf
from orchestrator.serving.deepl.calls import Call, Calls, documented
from orchestrator.serving.deepl.protocol import DocumentKey, DocumentRequest
from orchestrator.serving.errors import explained
from orchestrator.serving.files import FileResult, FileService, Upload
from orchestrator.serving.parsing import read_upload
from orchestrator.serving.protocol import FileCaveat

# "translating" lapses unless it is renewed, so that no client waits for a replica that has died.
_LAPSE_SECONDS = 120
_RENEWAL_SECONDS = 30


class _State(BaseModel):
    """How far a document is. It lies on the shelf, where every replica finds it."""

    status: Literal["translating", "done", "error"]
    billed_characters: int | None = None
    error_message: str | None = None
    warnings: list[FileCaveat] | None = None
    kept_as: str = ""


def document_routes(calls: Calls, files: FileService) -> APIRouter:
    router = APIRouter()

    @router.post("/v2/document", **documented(DocumentRequest))
    async def upload_document(request: Request, afterwards: BackgroundTasks) -> dict[str, str]:
        """Begin to translate a file, sent as multipart/form-data."""
        fields, content = await read_upload(request, DocumentRequest)
        call, name = (
            await calls.admit(request, fields),
            fields.filename or fields.file.filename or "",
        )
        wanted = (fields.output_format or "").lower().removeprefix(".")
        if wanted not in ("", PurePath(name).suffix.lower().removeprefix(".")):
            raise InputError("output_format should be that of the file, since none is converted")
        rules = await call.rules(fields)
        upload = Upload(name, content, fields.source_lang, fields.target_lang, rules, call.caller)
        document_id, key = secrets.token_hex(16).upper(), secrets.token_hex(32).upper()
        item = _item_name(call, document_id, key)
        job = await files.start(call.served, upload, call.usage)
        try:
            await _publish(call, item, _State(status="translating"))
        except BaseException:  # the client has gone, or will never learn the id
            job.cancel()
            raise
        # Ray counts a request as under way until this ends, and so keeps its replica.
        afterwards.add_task(_follow, call, item, job)
        return {"document_id": document_id, "document_key": key}

    @router.post("/v2/document/{document_id}", **documented(DocumentKey))
    async def document_status(request: Request, document_id: str) -> dict[str, Any]:
        """Whether the document is still translating, is done, or has failed."""
        call = await calls.read(request, DocumentKey)
        state = await _state(_item_name(call, document_id, call.fields.document_key))
        fields = state.model_dump(exclude={"kept_as"}, exclude_none=True)
        return {"document_id": document_id} | fields

    @router.post("/v2/document/{document_id}/result", **documented(DocumentKey))
    async def download_document(request: Request, document_id: str) -> Response:
        """The translated file, which is then removed."""
        call = await calls.read(request, DocumentKey)
        state = await _state(item := _item_name(call, document_id, call.fields.document_key))
        if state.status == "translating":
            raise HTTPException(503, "the document is not ready")
        if state.status == "error":
            raise HTTPException(400, state.error_message)
        file_name, content = await run_in_threadpool(downloads.fetch, state.kept_as)
        await run_in_threadpool(downloads.discard, state.kept_as)
        await run_in_threadpool(shelf.discard, item)
        return downloads.attachment(file_name, content)

    return router


async def _follow(call: Call[Any], item: str, job: asyncio.Future[FileResult]) -> None:
    """Keep the document's state up to date until its job ends."""
    try:
        await asyncio.wait([job], timeout=_RENEWAL_SECONDS)
        while not job.done():
            await _publish(call, item, _State(status="translating"))
            await asyncio.wait([job], timeout=_RENEWAL_SECONDS)
        result = job.result()
        await run_in_threadpool(call.count_characters, result.characters)
        state = _State(
            status="done",
            billed_characters=result.characters,
            warnings=result.warnings or None,
            kept_as=result.kept_as,
        )
    except Exception as error:
        state = _State(status="error", error_message=explained(error).detail)
    finally:
        job.cancel()
    await _publish(call, item, state)


def _item_name(call: Call[Any], document_id: str, document_key: str) -> str:
    return f"document/{call.owner}/{document_id}/{document_key}"


async def _publish(call: Call[Any], item: str, state: _State) -> None:
    seconds = _LAPSE_SECONDS if state.status == "translating" else shelf.KEPT_SECONDS
    content = state.model_dump_json().encode()
    await run_in_threadpool(shelf.put_note, item, content, call.caller, seconds)


async def _state(item: str) -> _State:
    if (content := await run_in_threadpool(shelf.get, item)) is None:
        minutes = shelf.KEPT_SECONDS // 60
        raise HTTPException(
            404, f"no such document; one is kept for {minutes} minutes, or until it is downloaded"
        )
    return _State.model_validate_json(content)
