"""Local copies of remote corpus files, kept in the user's cache folder."""

import logging
import re
import shutil
import urllib.error
import urllib.request
from collections.abc import Iterable
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from platformdirs import user_cache_path

from orchestrator.errors import InputError
from orchestrator.store.files import fingerprint, has_checksum, replacing, sha256, write_atomically

if TYPE_CHECKING:
    from orchestrator.store.bucket import InBucket

_CHECK_SECONDS, _DOWNLOAD_SECONDS = 10, 60  # for which a server may be silent
_MISSING = (403, 404, 410)  # buckets that may not be listed answer 403 for a missing key
_WEB_PAGE = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)

# The URLs whose copies this process has checked. A corpus is read in several passes, and its
# files must not change between them.
_checked: set[str] = set()


def from_web(urls: list[str]) -> Path | None:
    """A copy of the first URL that exists, downloaded again if the server has a newer file.

    If the file is gone or the server is out of reach, an earlier copy serves.
    """
    paths = {url: _cache_path(urlsplit(url).path, url) for url in urls}
    copied = next((url for url in urls if paths[url].is_file()), None)
    if copied and (copied in _checked or not _may_be_outdated(paths[copied], urls)):
        _checked.add(copied)
        return paths[copied]
    for url, path in paths.items():
        if _download(url, path):
            _checked.add(url)
            return path
        path.unlink(missing_ok=True)  # the server now has it under a later spelling, such as .gz
    return None


def expire(urls: Iterable[str]) -> None:
    """Have `from_web` check these URLs again."""
    _checked.difference_update(urls)


def web_version(urls: list[str]) -> str | None:
    """The server's version of the first URL that exists, without downloading it.

    Empty if the server names no version, and None if no file can be reached.
    """
    for url in urls:
        try:  # GET, because a signed URL does not allow HEAD
            with urllib.request.urlopen(url, timeout=_CHECK_SECONDS) as response:
                if not _WEB_PAGE.match(response.peek(100)):  # which says "not found" or "log in"
                    return _version(response)
        except (OSError, HTTPException) as error:
            if not _is_missing(error):
                return None
    return None


def downloaded_version(path: Path) -> str:
    """What `web_version` was when this copy was made."""
    record = _version_record(path)
    return record.read_text("utf-8") if record.is_file() else ""


def from_bucket(urls: list[str]) -> Path | None:
    """A copy of the first object that exists, downloaded again if either has changed."""
    for url in urls:
        if etag := in_bucket(url).etag():
            path = _cache_path(url, url, etag)
            checksum = path.with_name(f"{path.name}.sha256")
            if not (checksum.exists() and has_checksum(path, checksum.read_text())):
                in_bucket(url).download(path)
                write_atomically(checksum, sha256(path).encode())
            return path
    return None


def in_bucket(url: str) -> "InBucket":
    from orchestrator.store.bucket import InBucket  # imports boto3

    return InBucket.at(url)


def _cache_path(name: str, *identity: str) -> Path:
    return user_cache_path("lingraft") / f"{fingerprint(*identity)}-{PurePosixPath(name).name}"


def _version_record(path: Path) -> Path:
    return path.with_name(f"{path.name}.version")


def _may_be_outdated(path: Path, urls: list[str]) -> bool:
    if (version := web_version(urls)) is None:
        message = "%s cannot be reached, so its earlier download is used: %s"
        logging.getLogger("orchestrator").warning(message, urls[0], path)
        return False
    return not version or version != downloaded_version(path)


def _version(response: HTTPResponse) -> str:
    """A response's ETag, or else its date and size. Empty if neither would show a change."""
    headers = response.headers
    if etag := headers.get("ETag"):
        return etag
    try:
        modified, now = (parsedate_to_datetime(headers[name]) for name in ("Last-Modified", "Date"))
    except ValueError:
        return ""
    # A file that was written this very second may change again under the same date.
    is_settled = now.timestamp() - modified.timestamp() > 1
    return f"{modified.isoformat()} {headers.get('Content-Length')}" if is_settled else ""


def _is_missing(error: Exception) -> bool:
    return isinstance(error, urllib.error.HTTPError) and error.code in _MISSING


def _download(url: str, path: Path) -> bool:
    """Fetch `url` into `path`. False where the server has no such file."""
    try:
        with (
            urllib.request.urlopen(url, timeout=_DOWNLOAD_SECONDS) as response,
            replacing(path) as draft,
            draft.open("wb") as file,
        ):
            shutil.copyfileobj(response, file)
            if response.length:
                raise HTTPException("the connection ended early")
        write_atomically(_version_record(path), _version(response).encode())
    except (OSError, HTTPException) as error:
        if _is_missing(error):
            return False
        raise InputError(f"cannot download {url}: {error}; check it, or use a local copy") from None
    return True
