"""What a store asks of a disk or a bucket. Both hold the same layout."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from orchestrator.errors import LingraftError


class Damaged(LingraftError):
    """A stored file is not as it was written."""

    def __init__(self, file: object, remedy: str = "restore it from a copy") -> None:
        super().__init__(file, remedy)
        self.file = file

    def __str__(self) -> str:
        return "{} is missing or damaged; {}".format(*self.args)


class Locked(LingraftError):
    """A living process holds the lock."""


class AlreadyBuilt(FileExistsError):
    """Another process finished the same folder first."""


class StorePath(ABC):
    """A file or a folder, which need not exist. It means the same on every node."""

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @property
    @abstractmethod
    def parent(self) -> Self: ...

    @property
    @abstractmethod
    def uri(self) -> str: ...

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @abstractmethod
    def names(self) -> list[str]:
        """The names directly in this folder. Some servers list a removed folder for a while."""

    @abstractmethod
    def size(self) -> int:
        """The bytes in this file, or below this folder."""

    @abstractmethod
    def remove(self) -> None: ...

    @abstractmethod
    def read(self) -> bytes | None:
        """This file's content, or None if there is no such file."""

    @abstractmethod
    def write(self, content: bytes) -> None:
        """Readers see the old content or the new, and never a part."""

    def overwrite(self, content: bytes) -> None:
        """As `write`, for a file that has been fetched: this machine's copies change too."""
        self.write(content)

    @abstractmethod
    def swap(self, expected: bytes | None, content: bytes) -> bool:
        """Write only if the file still reads as `expected`, and say whether it did."""

    @abstractmethod
    def building(self, manifest: str) -> AbstractContextManager[Path]:
        """An empty local folder, which becomes this one if the block succeeds.

        The block must write the file `manifest`. Raises `AlreadyBuilt` if another was first.
        """

    @abstractmethod
    def is_built(self, manifest: str) -> bool: ...

    @abstractmethod
    def fetch(self, files: Mapping[str, str]) -> Path:
        """A local folder in which these files have these SHA-256 sums, or else `Damaged`."""

    @abstractmethod
    def lock(self, wait: bool) -> AbstractContextManager[object]:
        """Hold this file as a lock, which does not long outlive a holder that dies."""

    @abstractmethod
    def try_writing(self) -> None:
        """Raise an error unless this folder takes writes as a store needs them."""
