"""Requests and answers in the shapes of LibreTranslate's protocol, and their limits."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)
from pydantic.alias_generators import to_camel
from pydantic_core import from_json
from starlette.datastructures import ImmutableMultiDict
from starlette.types import Message

from orchestrator.corpora.glossary import MAX_TERM_CHARACTERS
from orchestrator.store.records import Route
from orchestrator.text.confidence import Origin
from orchestrator.text.warnings import Kind, TextWarning

MAX_BYTES = 1_000_000
MAX_TEXTS = 256
MAX_CHARACTERS = 50_000
MAX_TERMS = 10_000
MAX_SUGGESTED_CHARACTERS = 5_000

_DRAINED_BYTES = 32_000_000
_ENCODED, _MULTIPART = ("application/x-www-form-urlencoded", "multipart/form-data")
_OWN_CODES = {"pb": "pt-BR", "zt": "zh-Hant"}  # LibreTranslate's, which no standard has


def _parsed(glossary: Any) -> Any:
    return from_json(glossary.removeprefix("\ufeff")) if isinstance(glossary, str) else glossary


_Term = Annotated[str, StringConstraints(pattern=r"\S", max_length=MAX_TERM_CHARACTERS)]
_Suggested = Annotated[  # one NUL would make the whole file unfit as a corpus
    str, StringConstraints(pattern=r"^\s*[^\s\x00][^\x00]*$", max_length=MAX_SUGGESTED_CHARACTERS)
]
_Code = Annotated[
    str, Field(max_length=40), AfterValidator(lambda code: _OWN_CODES.get(code.lower(), code))
]
Glossary = Annotated[
    dict[_Term, _Term],
    Field(max_length=MAX_TERMS, description="Terms and their translations; in a form, as JSON."),
    BeforeValidator(_parsed),
]


class BaseRequest(BaseModel):
    # What a field should be, where pydantic's own words would not help.
    expected: ClassVar[dict[str, str]] = {
        "q": "a text or a list of texts",
        "glossary": f"a JSON object of at most {MAX_TERMS} terms and their translations, "
        f"each of 1 to {MAX_TERM_CHARACTERS} characters",
    }

    api_key: str | None = None
    version: int | None = Field(None, description="Use this version, not the one in production.")


class DirectedRequest(BaseRequest):
    source: _Code = Field(description="A language code, or auto.")
    target: _Code


class DetectRequest(BaseRequest):
    q: str | list[str] = Field(description="A text, or a list of texts.")

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class TranslateRequest(DirectedRequest, DetectRequest):
    format: Literal["text", "html"] = "text"
    alternatives: int = Field(0, ge=0, description="How many other translations; at most 3 come.")
    glossary: Glossary = {}
    context: str = Field("", description="Chooses among exact matches, as a msgctxt does.")


class SuggestRequest(DirectedRequest):
    expected = dict.fromkeys(
        ("q", "s"), f"a text of 1 to {MAX_SUGGESTED_CHARACTERS} characters, without a NUL"
    )

    q: _Suggested = Field(description="The original text.")
    s: _Suggested = Field(description="Its suggested translation.")


class Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Detection(Answer):
    language: str
    confidence: float = Field(description="From 0 to 100.")


class Caveat(Answer):
    """What a translation could not keep, or what looks wrong with it."""

    kind: Kind
    span: str
    message: str

    @classmethod
    def of(cls, warning: TextWarning) -> "Caveat":
        return cls(kind=warning.kind, span=warning.span, message=str(warning))


class Translated(Answer):
    translated_text: str | list[str]
    detected_language: Detection | list[Detection] | None = None
    alternatives: list[str] | list[list[str]] | None = None
    warnings: list[Caveat] | list[list[Caveat]] | None = Field(
        None, description="If there are any."
    )
    confidence: float | list[float] = Field(description="From 0 to 1: an estimate of its chrF.")
    calibrated: bool | list[bool] = Field(description="If not, the confidence only ranks.")
    origin: Origin | list[Origin]
    match: int | list[int | None] | None = Field(None, description="The memory's, in percent.")
    route: Route | list[Route] = Field(description="pivot, if it went through a third language.")
    model: str
    version: int


def _some_targets(description: str) -> Any:
    return Field([], description=description, exclude_if=lambda targets: not targets)


class NamedLanguage(Answer):
    code: str
    name: str


class LanguageEntry(NamedLanguage):
    targets: list[str]
    pivot_targets: list[str] = _some_targets("Those that go through a third language.")
    untested_targets: list[str] = _some_targets("Those that nothing trained or scored.")


class FrontendSettings(Answer):
    """What LibreTranslate's apps ask for before they offer anything."""

    char_limit: int = MAX_CHARACTERS
    frontend_timeout: int = Field(
        default=500, description="Milliseconds to wait after a keystroke."
    )
    api_keys: bool
    key_required: bool
    suggestions: bool
    files_translation: bool = True
    supported_files_format: list[str]
    language: dict[Literal["source", "target"], NamedLanguage] = Field(description="To start with.")


class Success(Answer):
    success: bool = True


class Health(Answer):
    status: Literal["ok"] = "ok"
    model: str
    version: int


class Problem(Answer):
    error: str


R = TypeVar("R", bound=BaseRequest)


def documented(kind: type[BaseModel]) -> dict[str, Any]:
    """A route's OpenAPI entries. FastAPI cannot derive a body that may be JSON or a form."""
    content = {
        media: {"schema": kind.model_json_schema()}
        for media in ("application/json", _ENCODED, _MULTIPART)
    }
    return {
        "openapi_extra": {"requestBody": {"content": content}},
        "responses": {status: {"model": Problem} for status in (400, 403, 413, 429, 503)},
    }


async def read(request: Request, kind: type[R]) -> R:
    """Parse and check a request's fields, from JSON, a form or the query string."""
    parsed = validated(request, await _body_fields(request), kind)
    texts = parsed.texts if isinstance(parsed, DetectRequest) else []
    if len(texts) > MAX_TEXTS or sum(map(len, texts)) > MAX_CHARACTERS:
        raise HTTPException(413, f"send at most {MAX_TEXTS} texts and {MAX_CHARACTERS} characters")
    return parsed


def validated(request: Request, body: Mapping[str, Any], kind: type[R]) -> R:
    """The query and `body` as a `kind`. A null or empty field is left out, but for an empty q."""
    fields = _plain(request.query_params) | dict(body)
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        fields["api_key"] = key
    given = {k: v for k, v in fields.items() if v is not None and (v != "" or k == "q")}
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        name, problem = str(first["loc"][0]), first["msg"].removeprefix("Input ")
        if first["type"] == "missing":
            problem = "is missing"
        elif name in kind.expected:
            problem = f"should be {kind.expected[name]}"
        raise HTTPException(400, f"{name} {problem}") from None


async def _body_fields(request: Request) -> dict[str, Any]:
    request = await buffered(request, MAX_BYTES, _DRAINED_BYTES)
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


async def buffered(request: Request, max_bytes: int, drained_bytes: int) -> Request:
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
    """A form's or a query's fields as a dict, in which a repeated `q` is a list."""
    texts = fields.getlist("q")
    return dict(fields) | ({"q": texts} if len(texts) > 1 else {})
