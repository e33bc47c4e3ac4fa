"""The HTTP routes: LibreTranslate's, the page's, and through `deepl` those of DeepL."""

import time
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, Response
from fastapi_offline import FastAPIOffline
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.corpora.glossary import MAX_TERM_CHARACTERS
from orchestrator.documents.formats import FORMATS
from orchestrator.serving import downloads, protocol
from orchestrator.serving.deepl.routes import add_deepl_routes
from orchestrator.serving.detection import detect
from orchestrator.serving.errors import error_response
from orchestrator.serving.files import MAX_CHARACTERS, FileService, Upload
from orchestrator.serving.live import LiveModel
from orchestrator.serving.metrics import Meters, Usage
from orchestrator.serving.options import Options
from orchestrator.serving.parsing import R, address_of, documented, read, read_upload
from orchestrator.serving.service import Service, first_direction, languages, rules_with

VERSION_HEADER = "X-Lingraft-Version"

_METERED = ("/translate", "/translate_file", "/v2/document")  # the ends of paths
_CLIENT_LEFT = 499  # the status under which a request that got no answer is counted


def create_api(service: Service, options: Options) -> FastAPI:
    live, keys = service.live, options.keys
    api = FastAPIOffline(title=f"Lingraft: {live.name}", redoc_url=None)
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
        api.add_exception_handler(kind, lambda request, error: error_response(request.scope, error))
    page, script = ((files(__package__) / name).read_bytes() for name in ("page.html", "page.js"))
    file_service = FileService(service)

    def admit(key: str | None) -> None:
        if not keys.admit(key):
            raise HTTPException(403, "api_key is missing or wrong")

    async def admitted(request: Request, kind: type[R]) -> R:
        parsed = await read(request, kind)
        admit(parsed.api_key)
        return parsed

    @api.post(
        "/translate",
        response_model_exclude_none=True,
        **documented(protocol.TranslateRequest),
    )
    async def translate(request: Request) -> protocol.Translated:
        """Translate a text or a list of texts."""
        parsed = await admitted(request, protocol.TranslateRequest)
        return await service.translate(parsed, request.state.usage)

    @api.post(
        "/translate_file", response_model_exclude_none=True, **documented(protocol.FileRequest)
    )
    async def translate_file(request: Request) -> protocol.TranslatedFile:
        """Translate a whole file, sent as multipart/form-data. The answer says where it is."""
        parsed, content = await read_upload(request, protocol.FileRequest)
        admit(parsed.api_key)
        served = await service.version(parsed.version, request.state.usage)
        upload = Upload(
            parsed.file.filename or "",
            content,
            parsed.source,
            parsed.target,
            rules_with(parsed.glossary),
            keys.caller(parsed.api_key, address_of(request)),
        )
        job = await file_service.start(served, upload, request.state.usage)
        result = await job  # Ray cancels this when the client leaves
        return protocol.TranslatedFile(
            translated_file_url=str(request.url_for("download_file", name=quote(result.kept_as))),
            file_name=result.file_name,
            warnings=result.warnings,
            least_sure=result.least_sure,
            detected_language=result.detection,
            model=live.name,
            version=served.number,
        )

    @api.get("/download_file/{name}", response_class=Response)
    def download_file(name: str) -> Response:
        """A translated file. Its address cannot be guessed, and so needs no key."""
        return downloads.attachment(*downloads.fetch(name))

    @api.post("/detect", **documented(protocol.DetectRequest))
    async def detect_language(request: Request) -> list[protocol.Detection]:
        """Say which language each text is in, and whether the model translates from it."""
        parsed = await admitted(request, protocol.DetectRequest)
        served = await service.version(parsed.version, request.state.usage)
        return await run_in_threadpool(lambda: [detect(served, text) for text in parsed.texts])

    @api.get("/languages")
    async def list_languages(
        request: Request, version: int | None = None
    ) -> list[protocol.LanguageEntry]:
        """The languages, and what each translates into."""
        served = await service.version(version, request.state.usage)
        return await run_in_threadpool(languages, served)

    @api.post("/suggest", **documented(protocol.SuggestRequest))
    async def suggest(request: Request) -> protocol.Success:
        """Keep a better translation for a later episode, if the server was told to keep any."""
        parsed = await admitted(request, protocol.SuggestRequest)
        if not options.suggestions:
            raise HTTPException(403, "suggestions are off; --suggestions turns them on")
        await service.suggest(parsed, request.state.usage)
        return protocol.Success()

    @api.get("/frontend/settings")
    def frontend_settings() -> protocol.FrontendSettings:
        """The limits and the features that an app should offer."""
        return protocol.FrontendSettings(
            api_keys=bool(keys.hashes),
            key_required=bool(keys.hashes),
            suggestions=options.suggestions,
            supported_files_format=list(FORMATS),
            language=first_direction(live.current),
        )

    @api.get("/versions")
    def list_versions() -> dict[str, Any]:
        """The version that answers by default, and those that may be pinned, and the limits."""
        return {
            "model": live.name,
            "version": live.current.number,
            "versions": live.offered(),
            "keyRequired": not keys.admit(None),
            "fileFormats": list(FORMATS),
            "suggestions": options.suggestions,
            "limits": {
                "characters": protocol.MAX_CHARACTERS,
                "suggestedCharacters": protocol.MAX_SUGGESTED_CHARACTERS,
                "fileBytes": protocol.MAX_UPLOAD_BYTES,
                "fileCharacters": MAX_CHARACTERS,
                "terms": protocol.MAX_TERMS,
                "termCharacters": MAX_TERM_CHARACTERS,
            },
        }

    @api.get("/health")
    async def health(request: Request) -> protocol.Health:
        return protocol.Health(model=live.name, version=request.state.usage.version)

    @api.get("/", include_in_schema=False)
    async def try_page() -> HTMLResponse:
        return HTMLResponse(page)

    @api.get("/page.js", include_in_schema=False)
    async def page_script() -> Response:
        return Response(script, media_type="text/javascript")

    add_deepl_routes(api, service, file_service, keys)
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

        status = _CLIENT_LEFT

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[VERSION_HEADER] = str(usage.version)
                status = message["status"]
            await send(message)

        try:
            await self._app(scope, receive, stamped)
        except Exception as error:
            await error_response(scope, error)(scope, receive, stamped)
        finally:  # only now, since a document of DeepL's protocol is translated after its answer
            if scope["path"].endswith(_METERED):
                self._meters.record(usage, status, time.perf_counter() - start)
        return None
