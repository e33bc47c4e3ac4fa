"""Local copies of remote corpus files, kept in the user's cache folder."""

import shutil
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from platformdirs import user_cache_path

from orchestrator.errors import InputError
from orchestrator.store.files import fingerprint, has_checksum, replacing, sha256, write_atomically

if TYPE_CHECKING:
    from orchestrator.store.bucket import InBucket


def from_web(urls: list[str]) -> Path | None:
    """A copy of the first URL that exists. It is downloaded once and never asked for again."""
    paths = {url: _cache_path(urlsplit(url).path, url) for url in urls}
    fresh = (path for url, path in paths.items() if _download(url, path))
    return next(filter(Path.is_file, paths.values()), None) or next(fresh, None)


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


def _download(url: str, path: Path) -> bool:
    """Fetch `url` into `path`. False where the server has no such file."""
    try:
        with (
            urllib.request.urlopen(url, timeout=60) as response,
            replacing(path) as draft,
            draft.open("wb") as file,
        ):
            shutil.copyfileobj(response, file)
            if response.length:
                raise HTTPException("the connection ended early")
    except (OSError, HTTPException) as error:
        # Buckets that may not be listed answer 403 for a missing key.
        if isinstance(error, urllib.error.HTTPError) and error.code in (403, 404):
            return False
        raise InputError(f"cannot download {url}: {error}; check it, or use a local copy") from None
    return True
