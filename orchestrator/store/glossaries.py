"""Glossaries that callers of the endpoint keep in the store, each one in a file of its own."""

import hashlib
import re
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import lru_cache

from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.store.models import StoredModel
from orchestrator.store.path import StorePath
from orchestrator.store.records import FORMAT, Record

MAX_A_KEY = 1_000
MAX_BYTES_A_KEY = 10_000_000
MAX_BYTES = 200_000_000  # of all of a model's glossaries

_ID = re.compile("[0-9a-f-]{36}")
_PARALLEL_READS = 8  # on S3, each is a request


class UnknownGlossary(InputError):
    """The key has no such glossary, or the glossary no such dictionary."""


class NoRoom(InputError):
    """The glossaries are at one of their limits."""


class Dictionary(Record):
    """A glossary's terms for one direction, whose codes have no script or region."""

    direction: Direction
    entries: dict[str, str]


class Glossary(Record):
    format: int = FORMAT
    id: str
    name: str
    created: datetime
    dictionaries: list[Dictionary]

    def dictionary(self, direction: Direction) -> Dictionary | None:
        return next((found for found in self.dictionaries if found.direction == direction), None)

    def with_dictionary(self, new: Dictionary) -> "Glossary":
        by_direction = {old.direction: old for old in self.dictionaries} | {new.direction: new}
        return self.changed(dictionaries=list(by_direction.values()))


class Glossaries:
    """The glossaries that belong to one key."""

    def __init__(self, model: StoredModel, key_hash: str) -> None:
        self._model = model
        self._everyones = model.folder / "glossaries"
        self._folder = self._everyones / _folder_name(key_hash)

    def all(self) -> list[Glossary]:
        """The oldest first."""
        with ThreadPoolExecutor(_PARALLEL_READS) as readers:
            found = filter(None, readers.map(Glossary.find, map(self._file, self._ids())))
            return sorted(found, key=lambda glossary: glossary.created)

    def get(self, glossary_id: str) -> Glossary:
        if _ID.fullmatch(glossary_id) and (glossary := Glossary.find(self._file(glossary_id))):
            return glossary
        raise UnknownGlossary("this key has no glossary with that id")

    def create(self, name: str, dictionaries: Sequence[Dictionary]) -> Glossary:
        glossary = Glossary(
            id=str(uuid.uuid4()), name=name, created=datetime.now(UTC), dictionaries=[*dictionaries]
        )
        with self._lock():
            if len(self._ids()) >= MAX_A_KEY:
                raise NoRoom(f"a key may have {MAX_A_KEY:,} glossaries; delete one")
            self._write(glossary, replaced_bytes=0)
        return glossary

    def change(self, glossary_id: str, edit: Callable[[Glossary], Glossary]) -> Glossary:
        with self._lock():
            old = self.get(glossary_id)
            self._write(new := edit(old), replaced_bytes=len(old.dump()))
        return new

    def delete(self, glossary_id: str) -> None:
        with self._lock():
            self._file(self.get(glossary_id).id).remove()

    def _write(self, glossary: Glossary, replaced_bytes: int) -> None:
        content = glossary.dump()
        if (growth := len(content) - replaced_bytes) > 0:
            if self._folder.size() + growth > MAX_BYTES_A_KEY:
                raise NoRoom(f"a key's glossaries may take {MAX_BYTES_A_KEY:,} bytes; delete some")
            if self._everyones.size() + growth > MAX_BYTES:
                raise NoRoom("there is no room for more glossaries; tell the operator")
        self._file(glossary.id).write(content)

    def _ids(self) -> list[str]:
        stems = (name.removesuffix(".json") for name in self._folder.names())
        return list(filter(_ID.fullmatch, stems))

    def _file(self, glossary_id: str) -> StorePath:
        return self._folder / f"{glossary_id}.json"

    def _lock(self) -> AbstractContextManager[object]:
        return (self._model.folder / "glossaries.lock").lock(wait=True)


@lru_cache(1024)
def _folder_name(key_hash: str) -> str:
    """A slow hash, so that someone who can read the store cannot try keys against it quickly."""
    return hashlib.pbkdf2_hmac("sha256", key_hash.encode(), b"glossaries", 100_000, 16).hex()
