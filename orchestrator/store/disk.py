"""A store in a local or mounted folder."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from orchestrator.store.files import building, has_checksum, write_atomically
from orchestrator.store.path import Damaged, Locked, StorePath


@dataclass(frozen=True)
class OnDisk(StorePath):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    @property
    def parent(self) -> Self:
        return type(self)(self.path.parent)

    @property
    def uri(self) -> str:
        return self.path.as_uri()

    def names(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*"))

    def size(self) -> int:
        below = (Path(folder, name) for folder, _, names in os.walk(self.path) for name in names)
        total = 0
        for path in [self.path] if self.path.is_file() else below:
            with suppress(FileNotFoundError):  # a run has just removed it
                total += path.stat().st_size
        return total

    def remove(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path)
        self.path.unlink(missing_ok=True)

    def read(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None

    def write(self, content: bytes) -> None:
        write_atomically(self.path, content)

    def swap(self, expected: bytes | None, content: bytes) -> bool:
        with FileLock(self.path.with_suffix(".lock")):
            if unchanged := self.read() == expected:
                self.write(content)
        return unchanged

    def building(self, manifest: str) -> AbstractContextManager[Path]:
        return building(self.path)

    def is_built(self, manifest: str) -> bool:
        return self.path.is_dir()

    def fetch(self, files: Mapping[str, str]) -> Path:
        for name, checksum in files.items():
            if not has_checksum(self.path / name, checksum):
                raise Damaged(self / name)
        return self.path

    def lock(self, wait: bool) -> AbstractContextManager[object]:
        try:
            return FileLock(self.path).acquire(blocking=wait)
        except Timeout:
            raise Locked(f"{self} is held") from None

    def try_writing(self) -> None:
        with tempfile.TemporaryFile(dir=self.path) as file:
            file.write(b"a full disk takes an empty file")
