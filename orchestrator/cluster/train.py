"""The workers that Ray Train keeps for a run, and how work reaches them.

Starting a Ray Train job takes five processes and an import of torch. So one job outlasts a phase:
its workers take orders from a dispatcher until they are released.
"""

import asyncio
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import ray
from ray import cloudpickle
from ray.exceptions import RayTaskError

from orchestrator.cluster.hardware import Hardware
from orchestrator.cluster.relay import on_this_node, user_error
from orchestrator.progress import Watcher
from orchestrator.runtime import cluster_address, quick_imports

T = TypeVar("T")

_IDLE_SECONDS = 120  # after which a worker gives its device back
_ENDING_SECONDS = 60  # for a job to end with the run; it may still be waiting for a node


@dataclass(frozen=True)
class Order(Generic[T]):
    """Work for every worker of the job. If one is lost, all begin it again."""

    title: str
    work: Callable[[int, str | None], T]  # given the worker's rank and the rendezvous address
    watch: Watcher
    saved_step: Callable[[], int] = lambda: 0  # from which the work would go on


class TrainWorkers(AbstractContextManager["TrainWorkers"]):
    """A handle on the Ray Train job. Only a lone worker is kept, since others would be idle."""

    def __init__(self, hardware: Hardware, shares_cluster: bool) -> None:
        self._hardware = Hardware(
            hardware.workers, hardware.per_worker
        )  # `demands` would import torch
        self._shares_cluster = shares_cluster
        self._scratch = tempfile.TemporaryDirectory(prefix="lingraft-", ignore_cleanup_errors=True)
        self.are_kept = False

    def start(self) -> None:
        """Have a single worker get ready, without waiting for it."""
        if self._hardware.workers == 1:
            self._dispatcher.start.remote()
            self.are_kept = True

    def perform(self, order: Order[T]) -> T:
        """Have every worker carry out `order`, and return the result of rank 0."""
        self.are_kept = True
        try:
            # Wrapped in a list, so that Ray does not resolve the ObjectRef in the dispatcher.
            result: T = cloudpickle.loads(
                ray.get(self._dispatcher.perform.remote([ray.put(order)]))
            )
        except RayTaskError as error:
            self.are_kept = False  # it has ended the job
            raise user_error(error) from None
        if self._hardware.workers > 1:
            self.release(timeout=None)
        return result

    def release(self, timeout: float | None = 0) -> None:
        """End the job, and wait up to `timeout` seconds for that."""
        if self.are_kept:
            self.are_kept, released = False, self._dispatcher.release.remote()
            ray.wait([released], timeout=timeout)

    def __exit__(self, error: object, *_: object) -> None:
        """End the job, which would otherwise keep its nodes for three minutes after the driver."""
        timeout = _ENDING_SECONDS if cluster_address() and not error else 0
        with self._scratch:
            self.release(None if self._shares_cluster else timeout)

    @cached_property
    def _dispatcher(self) -> Any:
        actor = _Dispatcher.options(label_selector=on_this_node())  # type: ignore[attr-defined]
        return actor.remote(self._hardware, self._shares_cluster, self._scratch.name)


@ray.remote(num_cpus=0)
class _Dispatcher:
    """Runs the job, and holds the current order until it is answered."""

    def __init__(self, hardware: Hardware, shares_cluster: bool, scratch: str) -> None:
        with quick_imports():
            from orchestrator.cluster.train_job import run_job

        itself = ray.get_runtime_context().current_actor
        self._run_job = partial(run_job, itself, hardware, shares_cluster, scratch)
        self._job: asyncio.Task[None] | None = None
        self._order: list[Any] = []
        self._answer: asyncio.Future[bytes] | None = None
        self._has_news = asyncio.Event()  # an order, or the release

    async def start(self) -> None:
        self._has_news.clear()
        self._running_job()

    async def perform(self, order: list[Any]) -> bytes:
        self._order, self._answer = order, (answer := asyncio.Future[bytes]())
        self._has_news.set()
        try:
            while not answer.done():  # a job may have been ending as the order came
                either: list[asyncio.Future[Any]] = [answer, self._running_job()]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except Exception:
            self._order = []  # or the next job would take it up, and answer another order with it
            raise
        return answer.result()

    async def release(self) -> None:
        self._has_news.set()
        if self._job:
            await asyncio.wait([self._job])

    async def current_order(self) -> list[Any]:
        return self._order

    async def next_order(self) -> list[Any]:
        """Wait for an order, and return it in a list, which is empty if the worker should end."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_news.wait(), _IDLE_SECONDS)
        return self._order

    async def answer(self, result: bytes) -> None:
        if self._answer and self._order:
            self._order = []
            self._has_news.clear()
            self._answer.set_result(result)

    def _running_job(self) -> asyncio.Task[None]:
        """The job, started anew if it has ended. If an error ended it, that is raised instead."""
        if (last := self._job) and last.done():
            self._job = None
            last.result()
        self._job = self._job or asyncio.create_task(asyncio.to_thread(self._run_job))
        return self._job
