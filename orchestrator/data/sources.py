"""Finding the files that a corpus path stands for, and noticing when they change."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.data.downloads import from_bucket, from_web, in_bucket
from orchestrator.data.formats import COMPRESSED, READERS, format_of
from orchestrator.errors import InputError
from orchestrator.languages import canonical, primary
from orchestrator.store.files import sha256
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

    @property
    def is_in_bucket(self) -> bool:
        return self.path.startswith("s3://")

    def files(self) -> list[Path]:
        """The one file, or the two languages' files. Remote ones are downloaded and cached."""
        if "://" in self.path and not (self.is_url or self.is_in_bucket):
            raise InputError(f"{self.path}: a corpus is a local path, s3:// or https://")
        try:
            return [self._first_of(names) for names in self._spellings()]
        except MissingFile:
            if not self._local(self.path).is_file():
                raise
            endings = " and ".join(f".{code}" for code in self.languages)
            raise InputError(
                f"{self._local(self.path)} ends in none of {', '.join(READERS)}; for a "
                f"file per language, give the prefix before {endings}"
            ) from None

    def identify(self) -> list[Source]:
        etags = self._etags()
        return [
            identify(file, self.path).changed(etag=etag)
            for file, etag in zip(self.files(), etags, strict=True)
        ]

    def still_is(self, sources: Sequence[Source]) -> bool:
        """Whether this is the text that a stored version was made from.

        Files that have been deleted since count as unchanged, and files whose size and date, or
        ETag, are as recorded are not opened: later episodes must not need earlier training data.
        """
        same_path = sources[0].location == self.path
        if same_path and self.is_url:
            return True
        if same_path and self.is_in_bucket and self._etags() == [s.etag for s in sources]:
            return True
        try:
            files = self.files()
        except MissingFile:
            return same_path
        return still_are(files, sources)

    def _spellings(self) -> list[list[str]]:
        """For each file, the names that it may have."""
        if format_of(urlsplit(self.path).path if self.is_url else self.path):
            return [[self.path]]
        return [self._names(code) for code in self.languages]

    def _etags(self) -> list[str | None]:
        return [
            next(filter(None, (in_bucket(n).etag() for n in names if self.is_in_bucket)), None)
            for names in self._spellings()
        ]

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
        if self.is_url or self.is_in_bucket:
            found, missing = (from_web if self.is_url else from_bucket)(names), names[0]
        else:
            paths = list(map(self._local, names))
            found, missing = next(filter(Path.is_file, paths), None), str(paths[0])
        if found:
            return found
        also = " (nor with .gz, .bz2 or .xz)" if len(names) > 1 else ""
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
