"""Finding the files that a corpus path stands for, and noticing when they change."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from orchestrator.corpora.archives import is_zip, unpacked
from orchestrator.corpora.counterparts import keyed_pair
from orchestrator.corpora.downloads import (
    downloaded_version,
    expire,
    from_bucket,
    from_web,
    in_bucket,
    web_version,
)
from orchestrator.corpora.filenames import codes_in
from orchestrator.corpora.readers import READERS, Wanted, format_of
from orchestrator.corpora.readers.files import COMPRESSED
from orchestrator.corpora.selection import CorpusPart, Selection, select
from orchestrator.errors import InputError
from orchestrator.languages import canonical, closest, primary
from orchestrator.store.files import expand_home, sha256
from orchestrator.store.records import Source


class MissingFile(InputError):
    """A corpus path leads to nothing."""


@dataclass(frozen=True)
class Location:
    """A corpus path as the plan spells it: a file, a prefix, a folder, a glob or a zip."""

    path: str
    languages: tuple[str, str]
    folder: Path
    columns: tuple[str, str] | None = None

    @property
    def is_url(self) -> bool:
        return self.path.startswith(("https://", "http://"))

    @property
    def is_in_bucket(self) -> bool:
        return self.path.startswith("s3://")

    def files(self) -> list[Path]:
        """The files that the text depends on. Remote ones are downloaded and cached."""
        return self._named_files() or [f for part in self.selection().parts for f in part.files]

    def selection(self) -> Selection:
        """The files to read: of a folder, a glob or a zip, those in the two languages."""
        named = self._named_files()
        if named and not is_zip(named[0].name):
            return Selection([CorpusPart(tuple(named))])
        if named:
            found = dict(_below(named[0], self._label(PurePath(self._name))))
        else:
            found = dict(self._matches())
        selection = select(found, Wanted(self.languages, self.columns))
        if not selection.parts:
            reasons = Counter(selection.left.values()).most_common(3)
            why = "".join(f"; {count} left: {reason}" for reason, count in reasons)
            raise MissingFile(
                f"{self.path} has no file in {' and '.join(self.languages)}{why}; correct the "
                "path or the languages, or name the files in a list"
            )
        return selection

    def identify(self) -> list[Source]:
        files = self.files()
        etags = self._etags() if self.is_in_bucket else [None] * len(files)
        if self.is_url:
            etags = [downloaded_version(file) or None for file in files]
        return [
            identify(file, self.path).changed(etag=etag)
            for file, etag in zip(files, etags, strict=True)
        ]

    def still_is(self, sources: Sequence[Source]) -> bool:
        """Whether the path leads to the text that a stored version was made from.

        Files that are gone or out of reach count as unchanged, and files whose size and date, or
        ETag, are as recorded are not opened: later episodes must not need earlier training data.
        """
        same_path = all(source.location == self.path for source in sources)
        if same_path and self.is_url:
            versions = [web_version(names) for names in self._spellings()]
            if None in versions or versions == [source.etag for source in sources]:
                return True
        if same_path and self.is_in_bucket and self._etags() == [s.etag for s in sources]:
            return True
        self.expire_downloads()
        try:
            files = self.files()
        except MissingFile:
            return same_path
        return still_are(files, sources)

    def expire_downloads(self) -> None:
        """Have the server asked for a newer file when this path is next used."""
        if self.is_url:
            expire(url for names in self._spellings() for url in names)

    @property
    def _name(self) -> str:
        return urlsplit(self.path).path if self.is_url else self.path

    def _named_files(self) -> list[Path]:
        """The one file that the path names, or a prefix's two. Empty for a folder or a glob."""
        if "://" in self.path and not (self.is_url or self.is_in_bucket):
            raise InputError(f"{self.path}: a corpus is a local path, s3:// or https://")
        if pair := keyed_pair(self._local(self.path), self.languages):
            return [file for _, file in pair]
        try:
            return [self._first_of(names) for names in self._spellings()]
        except MissingFile:
            local = self._local(self.path)
            if local.is_file():
                endings = " and ".join(f".{code}" for code in self.languages)
                raise InputError(
                    f"{local} ends in none of {', '.join(READERS)}, .zip; for a "
                    f"file per language, give the prefix before {endings}"
                ) from None
            if "://" not in self.path and (local.is_dir() or glob.has_magic(self.path)):
                return []
            raise

    def _matches(self) -> Iterator[tuple[PurePath, Path]]:
        """The files of a folder or a glob, named from the last folder that they all lie in."""
        if (local := self._local(self.path)).is_dir():
            yield from _below(local, self._label(local))
            return
        pattern = expand_home(self.path)
        fixed = next(folder for folder in pattern.parents if not glob.has_magic(str(folder)))
        # Unlike Path.glob, this skips hidden files and takes absolute patterns.
        for match in glob.iglob(str(pattern), root_dir=self.folder, recursive=True):  # noqa: PTH207
            name = self._label(fixed) / Path(match).relative_to(fixed)
            yield from _below(self.folder / match, name)

    def _label(self, given: PurePath) -> PurePath:
        """A given folder's name if it has a language of the plan's: `my_data` is not Burmese."""
        codes = codes_in(PurePath(given.name), self.languages)
        return PurePath(given.name if any(closest(c, codes) for c in self.languages) else "")

    def _spellings(self) -> list[list[str]]:
        """For each file, the names that it may have."""
        if format_of(self._name) or is_zip(self._name):
            return [[self.path]]
        return [self._names(code) for code in self.languages]

    def _etags(self) -> list[str | None]:
        return [
            next(filter(None, (in_bucket(n).etag() for n in names if self.is_in_bucket)), None)
            for names in self._spellings()
        ]

    def _names(self, code: str) -> list[str]:
        """The names that a prefix's file may have: with `cs_CZ` as spelled or `cs`, or packed."""
        plain = {spelled: primary(canonical(spelled)) for spelled in self.languages}
        endings = [code, plain[code]] if len(set(plain.values())) == 2 else [code]
        return [
            f"{self.path}.{e}{packed}"
            for e in dict.fromkeys(endings)
            for packed in ("", *COMPRESSED)
        ]

    def _local(self, name: str) -> Path:
        return self.folder / expand_home(name)

    def _first_of(self, names: list[str]) -> Path:
        if self.is_url or self.is_in_bucket:
            found, missing = (from_web if self.is_url else from_bucket)(names), names[0]
        else:
            paths = list(map(self._local, names))
            found, missing = next(filter(Path.is_file, paths), None), str(paths[0])
        if found:
            return found
        also = " (nor with .gz, .bz2 or .xz)" if len(names) > 1 else ""
        raise MissingFile(f"{missing} does not exist{also}; correct the path {self.path!r}")


@dataclass(frozen=True)
class Split:
    """The one or more paths that a plan gives as `train`, `valid` or `test`."""

    locations: tuple[Location, ...]

    @property
    def path(self) -> str:
        return ", ".join(location.path for location in self.locations)

    def files(self) -> list[Path]:
        return [file for location in self.locations for file in location.files()]

    def selection(self) -> Selection:
        """The files to read from all the paths. One that several lead to is read once."""
        selections = [location.selection() for location in self.locations]
        parts = {tuple(map(Path.resolve, p.files)): p for found in selections for p in found.parts}
        taken = {file for part in parts.values() for file in part.files}
        left = {f: why for found in selections for f, why in found.left.items() if f not in taken}
        return Selection(list(parts.values()), left)

    def expire_downloads(self) -> None:
        for location in self.locations:
            location.expire_downloads()

    def identify(self) -> list[Source]:
        return [source for location in self.locations for source in location.identify()]

    def still_is(self, sources: Sequence[Source]) -> bool:
        """Whether the text is unchanged. Paths may be spelled anew if their files are at hand."""
        if list(dict.fromkeys(s.location for s in sources)) == [at.path for at in self.locations]:
            return all(
                at.still_is([source for source in sources if source.location == at.path])
                for at in self.locations
            )
        try:
            return still_are(self.files(), sources)
        except MissingFile:
            return False


def _below(path: Path, name: PurePath) -> Iterator[tuple[PurePath, Path]]:
    """Every file at or below a path that is not hidden, also in zips, with its name from `name`."""
    if path.is_file() and not is_zip(path.name):
        yield name, path
        return
    root = unpacked(path) if path.is_file() else path
    for folder, folders, files in os.walk(root, onerror=_refuse, followlinks=True):
        here = Path(folder).resolve()
        folders[:] = [
            child
            for child in folders
            if not (child.startswith(".") or here.is_relative_to((here / child).resolve()))
        ]
        for file in (Path(folder, child) for child in files if not child.startswith((".", "~$"))):
            if root == path and is_zip(file.name):
                yield from _below(file, name / file.relative_to(root))
            else:
                yield name / file.relative_to(root), file


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}")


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
