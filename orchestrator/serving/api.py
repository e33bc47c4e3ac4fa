"""The HTTP routes, in the shapes of LibreTranslate's protocol."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from orchestrator.errors import InputError
from orchestrator.languages import Direction, canonical, english_name
from orchestrator.serving.live import LiveVersion

MAX_LINES = 256
MAX_CHARACTERS = 50_000


class TranslationRequest(BaseModel):
    q: str | list[str] = Field(description="A text, or a list of texts, one sentence to a line.")
    source: str
    target: str


class Translation(BaseModel):
    translatedText: str | list[str]  # noqa: N815
    model: str
    version: int


def create_api(name: str, live: LiveVersion) -> FastAPI:
    api = FastAPI(title=f"Lingraft: {name}", docs_url=None, redoc_url=None)

    @api.post("/translate")
    def translate(request: TranslationRequest) -> Translation:
        texts = [request.q] if isinstance(request.q, str) else request.q
        if (
            sum(map(len, texts)) > MAX_CHARACTERS
            or sum(t.count("\n") + 1 for t in texts) > MAX_LINES
        ):
            raise HTTPException(
                413, f"send at most {MAX_LINES} lines and {MAX_CHARACTERS} characters"
            )
        direction = Direction(canonical(request.source), canonical(request.target))
        lines = [text.split("\n") for text in texts]
        loaded = live.current
        with loaded.lock:
            outputs = iter(
                loaded.translator.translate([x for text in lines for x in text], direction)
            )
        answers = ["\n".join(next(outputs) for _ in text) for text in lines]
        return Translation(
            translatedText=answers[0] if isinstance(request.q, str) else answers,
            model=name,
            version=loaded.number,
        )

    @api.get("/languages")
    def languages() -> list[dict[str, Any]]:
        codes = live.current.translator.lineage.languages
        return [
            {"code": code, "name": english_name(code), "targets": [c for c in codes if c != code]}
            for code in codes
        ]

    @api.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"error": str(error)}, 400)

    @api.exception_handler(RequestValidationError)
    def bad_request(request: Request, error: RequestValidationError) -> JSONResponse:
        expected = "send application/json with q (a text or a list of texts), source and target"
        return JSONResponse({"error": expected}, 400)

    @api.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code)

    return api
