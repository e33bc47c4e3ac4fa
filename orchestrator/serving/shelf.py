"""What all replicas must see, and what does not belong in the model's store.

One actor on Ray's head holds it in memory: users' translated files, because the replica that is
asked for one need not be the one that translated it, and running totals. Every function blocks.
"""

import asyncio
from collections import Counter
from typing import Any, NamedTuple

import ray

from orchestrator.cluster.nodes import ON_THE_HEAD

KEPT_SECONDS = 30 * 60
MAX_BYTES = 250_000_000  # of all items

_ITEM_BYTES = 1_000  # counted on top of an item's content, so that empty ones take room too
_ANSWER_SECONDS = 120


def put(name: str, content: bytes, caller: str, seconds: float = KEPT_SECONDS) -> bool:
    """Keep or replace an item for `seconds`. False if the caller has no room for it."""
    return bool(_ask("put", name, content, caller, seconds, False))


def put_note(name: str, content: bytes, caller: str, seconds: float = KEPT_SECONDS) -> None:
    """Keep or replace a small item even without room, since it may have to say just that."""
    _ask("put", name, content, caller, seconds, True)


def get(name: str) -> bytes | None:
    content: bytes | None = _ask("get", name)
    return content


def discard(name: str) -> None:
    _ask("discard", name)


def room(caller: str) -> int:
    """The bytes that a caller may add. Their share is half of what all the others leave free."""
    return int(_ask("room", caller))


def add_to_total(name: str, amount: int) -> int:
    """Raise a running total, and return it."""
    return int(_ask("add_to_total", name, amount))


def _ask(method: str, *arguments: object) -> Any:
    """Call the actor. The first call starts it, and it outlives the replica that made that call."""
    actor = _Shelf.options(  # type: ignore[attr-defined]
        name="shelf", namespace="lingraft", lifetime="detached", get_if_exists=True
    ).remote()
    return ray.get(getattr(actor, method).remote(*arguments), timeout=_ANSWER_SECONDS)


class _Item(NamedTuple):
    content: bytes
    caller: str
    expiry: asyncio.TimerHandle


@ray.remote(num_cpus=0, resources=ON_THE_HEAD)
class _Shelf:
    def __init__(self) -> None:
        self._items: dict[str, _Item] = {}
        self._used = Counter[str]()  # bytes, by caller
        self._totals = Counter[str]()

    async def put(
        self, name: str, content: bytes, caller: str, seconds: float, is_note: bool
    ) -> bool:
        if not is_note and len(content) > self._room(caller):
            return False
        self._remove(name)
        expiry = asyncio.get_running_loop().call_later(seconds, self._remove, name)
        self._items[name] = _Item(content, caller, expiry)
        self._used[caller] += len(content) + _ITEM_BYTES
        return True

    async def get(self, name: str) -> bytes | None:
        return item.content if (item := self._items.get(name)) else None

    async def discard(self, name: str) -> None:
        self._remove(name)

    async def room(self, caller: str) -> int:
        return self._room(caller)

    async def add_to_total(self, name: str, amount: int) -> int:
        self._totals[name] += amount
        return self._totals[name]

    def _room(self, caller: str) -> int:
        used = self._used[caller]
        used_by_others = self._used.total() - used
        return (MAX_BYTES - used_by_others) // 2 - used

    def _remove(self, name: str) -> None:
        if item := self._items.pop(name, None):
            item.expiry.cancel()
            self._used -= {item.caller: len(item.content) + _ITEM_BYTES}
