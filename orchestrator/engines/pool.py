"""Loaded engines: made when first needed, shared between equal views, and bounded in memory."""

import threading
from collections.abc import Sequence
from typing import Literal, Protocol

from orchestrator.engines.ctranslate import CTranslate2Engine
from orchestrator.engines.ctranslate_spec import is_expressible
from orchestrator.models.view import View

EngineName = Literal["ctranslate2", "torch"]

DEFAULT_MEMORY = 8 * 10**9


class Engine(Protocol):
    size: int  # bytes of weights

    def generate(
        self, view: View, sources: Sequence[list[int]], beam: int, limit: int, count: int
    ) -> list[list[list[int]]]:
        """For each framed source, the best `count` outputs of at most `limit` tokens."""


class EnginePool:
    """Over `memory` bytes, the engines used longest ago go. The newest always stays."""

    def __init__(self, name: EngineName = "ctranslate2", memory: int = DEFAULT_MEMORY) -> None:
        self._name = name
        self._memory = memory
        self._engines: dict[tuple[str, bool], Engine] = {}  # the least recently used first
        self._lock = threading.Lock()

    @property
    def sizes(self) -> list[int]:
        with self._lock:
            return [engine.size for engine in self._engines.values()]

    def engine(self, view: View, int8: bool) -> Engine:
        key = (view.key, int8)
        if not (engine := self._engines.get(key)):
            self._make_room(max(self.sizes, default=0))  # a model's engines are of like size
            engine = self._load(view, int8)  # outside the lock, so others translate meanwhile
            self._make_room(engine.size)
        with self._lock:
            self._engines.pop(key, None)
            self._engines[key] = engine
        return engine

    def _make_room(self, needed: int) -> None:
        with self._lock:
            while (
                self._engines
                and needed + sum(e.size for e in self._engines.values()) > self._memory
            ):
                del self._engines[next(iter(self._engines))]

    def _load(self, view: View, int8: bool) -> Engine:
        if self._name == "torch" or not is_expressible(view):
            from orchestrator.engines.pytorch import TorchEngine  # transformers takes seconds

            return TorchEngine(view)
        return CTranslate2Engine(view, int8)
