"""Turns a failure into the answer that the caller's protocol has for it."""

import logging

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from orchestrator.errors import InputError
from orchestrator.serving.batcher import QueueFull
from orchestrator.store.glossaries import NoRoom, UnknownGlossary

logger = logging.getLogger("ray.serve")


def explained(error: Exception) -> HTTPException:
    """The status, and words that a caller may read. An unforeseen failure goes to the log."""
    match error:
        case HTTPException():
            return error
        case RequestValidationError():
            return HTTPException(400, "version should be a number")
        case UnknownGlossary():
            return HTTPException(404, str(error))
        case NoRoom():
            return HTTPException(456, str(error))  # DeepL's "quota exceeded"
        case InputError():
            return HTTPException(400, str(error))
        case QueueFull():
            return HTTPException(429, str(error), {"Retry-After": "1"})
    logger.error("A request failed", exc_info=error)
    return HTTPException(503, "this version cannot answer now; the server's log says why")


def error_response(scope: Scope, error: Exception) -> Response:
    problem, path = explained(error), scope["path"].removeprefix(scope.get("root_path", ""))
    if (
        "application/xhtml+xml" in Headers(scope=scope).get("accept", "")
        and scope["method"] == "GET"
    ):
        # A person has followed a link in a browser.
        sentence = f"{problem.detail[:1].upper()}{problem.detail[1:]}."
        return PlainTextResponse(sentence, problem.status_code, problem.headers)
    field = "message" if path.startswith(("/v2/", "/v3/")) else "error"  # DeepL's, LibreTranslate's
    return JSONResponse({field: problem.detail}, problem.status_code, problem.headers)
