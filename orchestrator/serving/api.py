"""The HTTP routes."""

import logging
import time
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.errors import InputError
from orchestrator.serving import protocol
from orchestrator.serving.batcher import QueueFull
from orchestrator.serving.live import LiveModel
from orchestrator.serving.metrics import Meters, Usage
from orchestrator.serving.options import Options
from orchestrator.serving.service import Service, detect, languages

VERSION_HEADER = "X-Lingraft-Version"

logger = logging.getLogger("ray.serve")


def create_api(service: Service, options: Options) -> FastAPI:
    live, keys = service.live, options.keys
    api = FastAPI(title=f"Lingraft: {live.name}", redoc_url=None)
    api.add_middleware(_Envelope, live=live)
    if keys.hashes or options.allow_anonymous:  # else any web page could use a private model
        api.add_middleware(
            CORSMiddleware,
            allow_origins=["*"],
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=[VERSION_HEADER],
        )
    for kind in (HTTPException, RequestValidationError):
        api.add_exception_handler(kind, lambda request, error: _problem(error))
    page = (files(__package__) / "page.html").read_text("utf-8")

    async def admitted(request: Request, kind: type[protocol.R]) -> protocol.R:
        parsed = await protocol.read(request, kind)
        if not keys.admit(parsed.api_key):
            raise HTTPException(403, "api_key is missing or wrong")
        return parsed

    @api.post(
        "/translate",
        response_model_exclude_none=True,
        **protocol.documented(protocol.TranslateRequest),
    )
    async def translate(request: Request) -> protocol.Translated:
        """Translate a text or a list of texts."""
        parsed = await admitted(request, protocol.TranslateRequest)
        return await service.translate(parsed, request.state.usage)

    @api.post("/detect", **protocol.documented(protocol.DetectRequest))
    async def detect_language(request: Request) -> list[protocol.Detection]:
        """Say which of the model's source languages each text is in."""
        parsed = await admitted(request, protocol.DetectRequest)
        served = await service.version(parsed.version, request.state.usage)
        return await run_in_threadpool(detect, served, parsed.texts)

    @api.get("/languages")
    async def list_languages(
        request: Request, version: int | None = None
    ) -> list[protocol.LanguageEntry]:
        """The languages, and what each translates into."""
        return languages(await service.version(version, request.state.usage))

    @api.get("/versions")
    def list_versions() -> dict[str, Any]:
        """The version that answers by default, and those that a request may pin."""
        return {
            "model": live.name,
            "version": live.current.number,
            "versions": live.offered(),
            "keyRequired": not keys.admit(None),
        }

    @api.get("/health")
    async def health(request: Request) -> protocol.Health:
        return protocol.Health(model=live.name, version=request.state.usage.version)

    @api.get("/", include_in_schema=False)
    async def try_page() -> HTMLResponse:
        return HTMLResponse(page)

    return api


class _Envelope:
    """Names the version on every answer, turns failures into errors, and counts translations."""

    def __init__(self, app: ASGIApp, live: LiveModel) -> None:
        self._app = app
        self._live = live
        self._meters = Meters(live.name)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        usage, start = Usage(self._live.current.number), time.perf_counter()
        scope["state"] = {"usage": usage}

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[VERSION_HEADER] = str(usage.version)
                if scope["path"] == "/translate":
                    self._meters.record(usage, message["status"], time.perf_counter() - start)
            await send(message)

        try:
            return await self._app(scope, receive, stamped)
        except Exception as error:
            return await _problem(error)(scope, receive, stamped)


def _problem(error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            return JSONResponse({"error": error.detail}, error.status_code, error.headers)
        case RequestValidationError():
            return JSONResponse({"error": "version should be a number"}, 400)
        case InputError():
            return JSONResponse({"error": str(error)}, 400)
        case QueueFull():
            return JSONResponse({"error": str(error)}, 429, {"Retry-After": "1"})
    logger.error("A request failed", exc_info=error)
    return JSONResponse({"error": "this version cannot answer now; the server's log says why"}, 503)
