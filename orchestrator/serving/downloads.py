"""Translated files that wait to be fetched.

One actor on Ray's head holds them in memory, because the replica that is asked for a file need not
be the one that translated it, and because users' documents do not belong in the model's store.
"""

import asyncio
import secrets
from typing import Any

import ray
from fastapi import HTTPException

from orchestrator.cluster.nodes import ON_THE_HEAD

KEPT_SECONDS = 30 * 60
MAX_BYTES = 250_000_000  # of all waiting files

_ANSWER_SECONDS = 120


def keep(file_name: str, content: bytes) -> str:
    """Keep a file, and return the name to fetch it by: `secret-file_name`."""
    name = f"{secrets.token_hex(16)}-{file_name}"
    _ask("keep", name, content, KEPT_SECONDS)
    return name


def fetch(name: str) -> tuple[str, bytes]:
    """The name to save a kept file under, and its content."""
    if (content := _ask("fetch", name)) is None:
        minutes = KEPT_SECONDS // 60
        raise HTTPException(404, f"no such file; a translation is kept for {minutes} minutes")
    return name.partition("-")[2], content


def free_bytes() -> int:
    return MAX_BYTES - int(_ask("size"))


def _ask(method: str, *arguments: object) -> Any:
    """Call the actor. The first call starts it, and it outlives the replica that made that call."""
    shelf = _Shelf.options(  # type: ignore[attr-defined]
        name="downloads", namespace="lingraft", lifetime="detached", get_if_exists=True
    ).remote()
    return ray.get(getattr(shelf, method).remote(*arguments), timeout=_ANSWER_SECONDS)


@ray.remote(num_cpus=0, resources=ON_THE_HEAD)
class _Shelf:
    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}

    async def keep(self, name: str, content: bytes, seconds: float) -> None:
        self._files[name] = content
        asyncio.get_running_loop().call_later(seconds, self._files.pop, name)

    async def fetch(self, name: str) -> bytes | None:
        return self._files.get(name)

    async def size(self) -> int:
        return sum(map(len, self._files.values()))
