"""Translated files that wait to be fetched. Every function but `attachment` blocks."""

import secrets
from urllib.parse import quote

from fastapi import HTTPException, Response

from orchestrator.serving import shelf

_NO_ROOM = "too many of your translated files are waiting for download; try again later"
_PREFIX = "file/"  # no other item of the shelf can be downloaded


def require_room(caller: str, size: int) -> None:
    if shelf.room(caller) < size:
        raise HTTPException(429, _NO_ROOM, {"Retry-After": "60"})


def keep(file_name: str, content: bytes, caller: str) -> str:
    """Keep a file, and return the name to fetch it by: `secret-file_name`."""
    name = f"{secrets.token_hex(16)}-{file_name}"
    if not shelf.put(_PREFIX + name, content, caller):
        raise HTTPException(429, _NO_ROOM, {"Retry-After": "60"})
    return name


def fetch(name: str) -> tuple[str, bytes]:
    """The name to save a kept file under, and its content."""
    if (content := shelf.get(_PREFIX + name)) is None:
        minutes = shelf.KEPT_SECONDS // 60
        raise HTTPException(404, f"no such file; a translation is kept for {minutes} minutes")
    return name.partition("-")[2], content


def discard(name: str) -> None:
    shelf.discard(_PREFIX + name)


def attachment(file_name: str, content: bytes) -> Response:
    """An answer that a browser saves and never shows, where an HTML file's scripts would run."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file_name)}",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")
