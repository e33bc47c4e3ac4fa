"""Reads a request's fields from JSON, a form or the query string, for both protocols."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.datastructures import ImmutableMultiDict, UploadFile
from starlette.types import Message

from orchestrator.serving.protocol import (
    MAX_BYTES,
    MAX_CHARACTERS,
    MAX_TEXTS,
    MAX_UPLOAD_BYTES,
    BaseRequest,
    Problem,
)

R = TypeVar("R", bound=BaseRequest)

_DRAINED_BYTES = 32_000_000
_DRAINED_UPLOAD_BYTES = 100_000_000
_ENCODED, _MULTIPART = ("application/x-www-form-urlencoded", "multipart/form-data")
_KEY_SCHEMES = ("bearer", "deepl-auth-key")
_TEXT_FIELDS = ("q", "text")  # these may be empty
_LIST_FIELDS = (*_TEXT_FIELDS, "ignore_tags", "splitting_tags", "non_splitting_tags")


def documented(kind: type[BaseModel], problem: type[BaseModel] = Problem) -> dict[str, Any]:
    """A route's OpenAPI entries. FastAPI cannot derive a body that may be JSON or a form."""
    content = {
        media: {"schema": kind.model_json_schema()}
        for media in ("application/json", _ENCODED, _MULTIPART)
    }
    return {
        "openapi_extra": {"requestBody": {"content": content}},
        "responses": {status: {"model": problem} for status in (400, 403, 413, 429, 503)},
    }


async def read(request: Request, kind: type[R]) -> R:
    parsed = _validated(request, await _body_fields(request), kind)
    if len(parsed.texts) > MAX_TEXTS or sum(map(len, parsed.texts)) > MAX_CHARACTERS:
        raise HTTPException(413, f"send at most {MAX_TEXTS} texts and {MAX_CHARACTERS} characters")
    return parsed


async def read_upload(request: Request, kind: type[R]) -> tuple[R, bytes]:
    """The fields of a multipart form, and the content of its `file`."""
    request = await _buffered(request, MAX_UPLOAD_BYTES, _DRAINED_UPLOAD_BYTES)
    async with request.form(max_files=1, max_fields=20) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise HTTPException(400, "file should be a file in a multipart form")
        return _validated(request, form, kind), await file.read()


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def _validated(request: Request, body: Mapping[str, Any], kind: type[R]) -> R:
    """The query and `body` as a `kind`. A null or empty field is left out, but for a text."""
    fields = _plain(request.query_params) | dict(body)
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() in _KEY_SCHEMES:
        fields["api_key"] = key
    given = {k: v for k, v in fields.items() if v is not None and (v != "" or k in _TEXT_FIELDS)}
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        name, problem = str(first["loc"][0]), first["msg"].removeprefix("Input ")
        if first["type"] == "missing":
            name, problem = ".".join(map(str, first["loc"])), "is missing"
        elif name in kind.expected:
            problem = f"should be {kind.expected[name]}"
        raise HTTPException(400, f"{name} {problem}") from None


async def _body_fields(request: Request) -> dict[str, Any]:
    request = await _buffered(request, MAX_BYTES, _DRAINED_BYTES)
    if not (body := await request.body()):
        return {}
    media = request.headers.get("content-type", "").lower()
    if media.startswith(_MULTIPART):
        async with request.form() as form:
            return _plain(form)
    try:
        text = body.decode(json.detect_encoding(body))  # Windows' tools write byte-order marks
        # `curl -d` calls JSON a form, and sends UTF-8 that Starlette would read as Latin-1.
        if media.startswith(_ENCODED) and not text.lstrip().startswith("{"):
            pairs = parse_qsl(text, keep_blank_values=True, errors="strict")
            return _plain(ImmutableMultiDict(pairs))
        fields = from_json(text)
    except UnicodeDecodeError:
        raise HTTPException(400, "the body is not UTF-8") from None
    except ValueError as error:
        raise HTTPException(400, f"the body is not valid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise HTTPException(400, "the body should be a JSON object")
    return fields


async def _buffered(request: Request, max_bytes: int, drained_bytes: int) -> Request:
    """The request with its body in memory, unless that has over `max_bytes`.

    Up to `drained_bytes` are read on and discarded, or the sender would see a reset, not a 413.
    """
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        if size <= max_bytes:
            chunks.append(chunk)
        elif size > drained_bytes:
            break
    if size > max_bytes:
        raise HTTPException(413, f"send at most {max_bytes} bytes")

    async def replay() -> Message:
        return {"type": "http.request", "body": b"".join(chunks)}

    return Request(request.scope, replay)


def _plain(fields: ImmutableMultiDict[str, Any]) -> dict[str, Any]:
    """A form's or a query's fields as a dict, in which one that may be repeated is then a list."""
    lists = {name: fields.getlist(name) for name in _LIST_FIELDS}
    return dict(fields) | {name: values for name, values in lists.items() if len(values) > 1}
