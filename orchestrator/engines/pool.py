"""Loaded engines: made when first needed, shared between equal views, and bounded in memory."""

import copy
import threading
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Protocol, Self
from weakref import WeakValueDictionary

from orchestrator.engines import ctranslate
from orchestrator.engines.footprint import Footprint, on_shared_base, own_copy, part_sizes
from orchestrator.engines.placement import EngineRequest, keys_with_own_copy, on_torch
from orchestrator.engines.pytorch import SharedBase, TorchEngine
from orchestrator.engines.search import Capacity, Limit
from orchestrator.overlays.view import View
from orchestrator.precision import Precision
from orchestrator.text.search import Beam

EngineName = Literal["ctranslate2", "torch"]

DEFAULT_MEMORY = 8 * 10**9


class Engine(Protocol):
    capacity: Capacity

    def generate(
        self,
        view: View,
        sources: Sequence[list[int]],
        beam: int,
        limit: Limit,
        count: int,
        *,
        without_repeats: bool = False,
    ) -> list[Beam]:
        """For each framed source, the best `count` outputs of at most `limit` tokens."""


class _Key(NamedTuple):
    engine: EngineName
    view: str
    precision: Precision


class EnginePool:
    """Over `memory` bytes, the engines used longest ago go. The newest always stays.

    Every view that CTranslate2 can run goes to it, unless `name` is torch or the pool comes
    from `with_engines_assigned`.
    """

    def __init__(self, name: EngineName = "ctranslate2", memory: int = DEFAULT_MEMORY) -> None:
        self._name = name
        self._memory = memory
        self._ctranslate2_views: frozenset[str] | None = None  # the keys of views; None is all
        self._kept: dict[_Key, tuple[Engine, Footprint]] = {}  # the least recently used first
        self._in_use: WeakValueDictionary[_Key, Engine] = WeakValueDictionary()  # kept or not
        self._bases: WeakValueDictionary[tuple[str, Precision], SharedBase] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._loading = threading.Lock()  # apart from `_lock`, so others translate meanwhile

    def with_engines_assigned(self, needs: Iterable[EngineRequest]) -> Self:
        """The same engines and memory, for one version: views that do not fit share the base.

        `needs` has the version's views, the most deserving of CTranslate2 first.
        """
        pool = copy.copy(self)
        pool._ctranslate2_views = keys_with_own_copy(needs, self._memory)
        return pool

    @property
    def sizes(self) -> list[int]:
        """The bytes of each loaded part: a CTranslate2 model, a shared base, or an overlay."""
        with self._lock:
            return part_sizes(footprint for _, footprint in self._kept.values())

    def engine_name(self, view: View, precision: Precision) -> EngineName:
        fits = (
            self._ctranslate2_views is None
            or view.key in self._ctranslate2_views
            or precision == "int8"
        )
        is_wanted = self._name == "ctranslate2" and fits
        return "ctranslate2" if is_wanted and ctranslate.can_run(view, precision) else "torch"

    def loaded(self, view: View, precision: Precision, is_steered: bool = False) -> Engine | None:
        """The view's engine if that needs no loading. It stays loaded while the caller holds it."""
        key = self._key(view, precision, is_steered)
        with self._lock:
            if key in self._kept:
                self._kept[key] = self._kept.pop(key)
            return self._in_use.get(key)

    def engine(self, view: View, precision: Precision, is_steered: bool = False) -> Engine:
        if engine := self.loaded(view, precision, is_steered):
            return engine
        with self._loading:
            key = self._key(view, precision, is_steered)
            return self.loaded(view, precision, is_steered) or self._load(view, key)

    def steerable(self, view: View, precision: Precision) -> TorchEngine:
        """The view's engine for sentences that near matches steer."""
        engine = self.engine(view, precision, is_steered=True)
        assert isinstance(engine, TorchEngine)
        return engine

    def _key(self, view: View, precision: Precision, is_steered: bool) -> _Key:
        if not is_steered and self.engine_name(view, precision) == "ctranslate2":
            return _Key("ctranslate2", view.key, precision)
        return _Key("torch", view.weights_key, on_torch(view, precision))

    def _load(self, view: View, key: _Key) -> Engine:
        engine: Engine
        if key.engine == "ctranslate2":
            self._make_room(footprint := own_copy(view, key.precision))
            engine = ctranslate.CTranslate2Engine(view, key.precision)
        else:
            # Held first, so that the base outlives the engines that make room.
            name = view.overlays[0].header.digest, key.precision
            base = self._bases.setdefault(name, SharedBase(key.precision))
            self._make_room(footprint := on_shared_base(view, key.precision))
            engine = TorchEngine(view, base)
        with self._lock:
            self._kept[key], self._in_use[key] = (engine, footprint), engine
        return engine

    def _make_room(self, needed: Footprint) -> None:
        def total() -> int:
            return sum(part_sizes([needed, *(footprint for _, footprint in self._kept.values())]))

        with self._lock:
            while self._kept and total() > self._memory:
                del self._kept[next(iter(self._kept))]
