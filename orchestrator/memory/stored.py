"""The memories that a version carries."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

from orchestrator.languages import Direction
from orchestrator.memory.index import Index
from orchestrator.memory.memory import Memory
from orchestrator.store.models import StoredModel
from orchestrator.store.records import MemoryFile

# By path and date. A server that moves to another version loads only the files that are new.
_LOADED: WeakValueDictionary[tuple[Path, int], Index] = WeakValueDictionary()
_LOADING = threading.Lock()


class Memories:
    """A memory for each direction, which may be empty. Each is loaded when first asked for."""

    def __init__(
        self,
        files: Sequence[MemoryFile] = (),
        path_of: Callable[[MemoryFile], Path] = lambda file: Path(file.name),
        unsteered: Collection[str] = (),
    ) -> None:
        self._files, self._path_of, self._unsteered = files, path_of, unsteered
        self._loaded: dict[Direction, Memory] = {}

    @classmethod
    def of(cls, model: StoredModel, number: int) -> Self:
        measured = model.ancestry(number)[-1].assessment.with_memory
        unsteered = [direction for direction, score in measured.items() if not score.steers]
        return cls(model.memory(number), model.memory_path, unsteered)

    def __iter__(self) -> Iterator[Direction]:
        """The directions that have pairs."""
        return iter(dict.fromkeys(file.direction for file in self._files))

    def __getitem__(self, direction: Direction) -> Memory:
        if direction not in self._loaded:
            paths = (self._path_of(file) for file in self._files if file.direction == direction)
            steers = str(direction) not in self._unsteered
            self._loaded[direction] = Memory(direction.target, tuple(map(_index, paths)), steers)
        return self._loaded[direction]


def _index(path: Path) -> Index:
    key = path, path.stat().st_mtime_ns
    with _LOADING:
        return _LOADED.get(key) or _LOADED.setdefault(key, Index.load(path))
