"""Hashes, and writes that either happen whole or not at all, also across a power cut."""

import errno
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock
from pydantic_core import to_jsonable_python

from orchestrator.store.path import AlreadyBuilt

DRAFT = ".draft-"  # starts the name of what is still being written
_SCRATCH = "scratch"


def fingerprint(*parts: object) -> str:
    """A short stable hash of JSON-like data and pydantic models."""
    text = json.dumps(to_jsonable_python(parts), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_checksum(path: Path, expected: str) -> bool:
    return path.is_file() and cached_sha256(path) == expected


def cached_sha256(path: Path) -> str:
    """A file's SHA-256. A process hashes it again only after it has changed."""
    return _sha256_as_of(path, path.stat().st_ctime_ns)


@lru_cache(maxsize=4096)
def _sha256_as_of(path: Path, changed: int) -> str:
    return sha256(path)


def checksums(folder: Path) -> dict[str, str]:
    """The SHA-256 of every file below a folder, by relative path."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256(path) for path in files}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name for a file, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_of(path)
    try:
        yield draft
        _sync(draft)
        draft.replace(path)
        _sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def link_or_copy(file: Path, target: Path) -> Path:
    """For a file that never changes. On one file system both names then share its space."""
    try:
        target.hardlink_to(file)
    except OSError:
        shutil.copyfile(file, target)
    return target


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """An empty folder, which becomes `folder` if the block succeeds."""
    draft = _draft_of(folder)
    draft.mkdir(parents=True)
    try:
        yield draft
        for path in [*draft.rglob("*"), draft]:
            _sync(path)
        try:
            draft.rename(folder)
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                raise AlreadyBuilt(f"{folder} has just been written by another process") from None
            raise
        _sync(folder.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def scratch_folder(parent: Path | None) -> Iterator[Path]:
    """An empty temporary folder. Any that a killed process has left in `parent` is removed."""
    for other in Path(parent or tempfile.gettempdir()).glob(f"{DRAFT}*/{_SCRATCH}"):
        with suppress(OSError), FileLock(f"{other}.lock", blocking=False):  # raises if it is in use
            shutil.rmtree(other.parent)
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name, _SCRATCH)
        with FileLock(f"{folder}.lock"):
            folder.mkdir()  # only now, so that no other process finds it unlocked
            yield folder


def _sync(path: Path) -> None:
    """Put a file's content, or a folder's names, on the disk. Some mounts cannot do that."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


def _draft_of(path: Path) -> Path:
    return path.with_name(f"{DRAFT}{uuid.uuid4().hex[:8]}-{path.name}")


def expand_home(path: str) -> Path:
    """A path with `~` or `~user` expanded. Unlike in `Path.expanduser`, `~x.tsv` is a name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
