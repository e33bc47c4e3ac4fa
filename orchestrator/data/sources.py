"""Finding the files that a corpus path stands for, and noticing when they change."""

import shutil
import urllib.error
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_cache_path

from orchestrator.data.formats import COMPRESSED, READERS, format_of
from orchestrator.errors import InputError
from orchestrator.languages import canonical, primary
from orchestrator.store.files import fingerprint, replacing, sha256
from orchestrator.store.records import Source


class MissingFile(InputError):
    """A corpus path leads to nothing."""


@dataclass(frozen=True)
class Location:
    """A corpus path as the plan spells it: one file, or the prefix of a file per language."""

    path: str
    languages: tuple[str, str]
    folder: Path

    @property
    def is_url(self) -> bool:
        return self.path.startswith(("https://", "http://"))

    def files(self) -> list[Path]:
        """The one file, or the two languages' files. URLs are downloaded once and cached."""
        if "://" in self.path and not self.is_url:
            raise InputError(f"{self.path}: a corpus is a local path or an https:// URL")
        name = urlsplit(self.path).path if self.is_url else self.path
        if format_of(name):
            return [self._first_of([self.path])]
        try:
            return [self._first_of(self._names(code)) for code in self.languages]
        except MissingFile:
            if self.is_url or not self._local(self.path).is_file():
                raise
            endings = " and ".join(f".{code}" for code in self.languages)
            raise InputError(
                f"{self._local(self.path)} ends in none of {', '.join(READERS)}; for a "
                f"file per language, give the prefix before {endings}"
            ) from None

    def identify(self) -> list[Source]:
        return [identify(file, self.path) for file in self.files()]

    def still_is(self, sources: Sequence[Source]) -> bool:
        """Whether this is the text that a stored version was made from.

        Files that have been deleted since count as unchanged, and files whose size and date
        are as recorded are not opened: later episodes must not need earlier training data.
        """
        same_path = sources[0].location == self.path
        if same_path and self.is_url:
            return True
        try:
            files = self.files()
        except MissingFile:
            return same_path
        return still_are(files, sources)

    def _names(self, code: str) -> list[str]:
        """Files end in the code as the plan spells it, or in its plain form: `cs` for `cs_CZ`."""
        plain = {spelled: primary(canonical(spelled)) for spelled in self.languages}
        endings = [code, plain[code]] if len(set(plain.values())) == 2 else [code]
        return [
            f"{self.path}.{e}{packed}"
            for e in dict.fromkeys(endings)
            for packed in ("", *COMPRESSED)
        ]

    def _local(self, name: str) -> Path:
        return self.folder / Path(name).expanduser()

    def _first_of(self, names: list[str]) -> Path:
        paths = [_cache_path(name) if self.is_url else self._local(name) for name in names]
        for path in paths:
            if path.is_file():
                return path
        for name, path in zip(names, paths, strict=True):
            if self.is_url and _download(name, path):
                return path
        also = " (nor with .gz, .bz2 or .xz)" if len(names) > 1 else ""
        missing = names[0] if self.is_url else paths[0]
        raise MissingFile(f"{missing} does not exist{also}; correct {self.path!r} in the plan")


def identify(file: Path, location: str) -> Source:
    status = file.stat()
    return Source(
        location=location, size=status.st_size, modified_ns=status.st_mtime_ns, sha256=sha256(file)
    )


def still_are(files: Sequence[Path], sources: Sequence[Source]) -> bool:
    """Whether the files are as recorded. If none is left, nothing has changed."""
    return not files or (len(files) == len(sources) and all(map(_is_unchanged, files, sources)))


def _is_unchanged(file: Path, source: Source) -> bool:
    status = file.stat()
    return status.st_size == source.size and (
        status.st_mtime_ns == source.modified_ns or sha256(file) == source.sha256
    )


def _cache_path(url: str) -> Path:
    return user_cache_path("lingraft") / f"{fingerprint(url)}-{Path(urlsplit(url).path).name}"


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
