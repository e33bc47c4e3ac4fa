"""Decodes waiting requests together, one version and direction at a time."""

import asyncio
import itertools
import queue
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.engines.translator import Text, Translation
from orchestrator.languages import Direction
from orchestrator.serving.live import Served

MAX_WAITING = 128  # requests in one replica
_MAX_WAITING_CHARACTERS = 500_000
_BATCH_CHARACTERS = 20_000


class QueueFull(Exception):
    """More requests are waiting than the replica will keep."""


@dataclass(frozen=True, eq=False)
class _Job:
    key: tuple[Served, Direction, int]
    texts: Sequence[Text]
    result: Future[list[Translation]] = field(default_factory=Future)

    @cached_property
    def size(self) -> int:
        return sum(len(text.content) for text in self.texts)


class Batcher:
    """No request waits for company: a batch is whatever arrived while the last one ran."""

    def __init__(self) -> None:
        self._arrivals: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._waiting: set[_Job] = set()
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    async def translate(
        self, served: Served, direction: Direction, texts: Sequence[Text], count: int
    ) -> list[Translation]:
        characters = sum(job.size for job in self._waiting)
        if len(self._waiting) >= MAX_WAITING or characters >= _MAX_WAITING_CHARACTERS:
            raise QueueFull(f"{len(self._waiting)} requests are waiting already; try again shortly")
        self._waiting.add(job := _Job((served, direction, count), texts))
        try:
            self._arrivals.put(job)
            return await asyncio.wrap_future(job.result)
        finally:
            self._waiting.remove(job)

    def _work(self) -> None:
        backlog: list[_Job] = []
        while True:
            while not (backlog and self._arrivals.empty()):
                backlog.append(self._arrivals.get())
            batch = _next_batch(backlog)
            backlog = [job for job in backlog if job not in batch]
            if wanted := [job for job in batch if job.result.set_running_or_notify_cancel()]:
                _run(wanted)


def _next_batch(backlog: list[_Job]) -> list[_Job]:
    """The oldest job, and as many of its kind as make a batch."""
    batch, size = [], 0
    for job in backlog:
        if job.key == backlog[0].key and size < _BATCH_CHARACTERS:
            batch.append(job)
            size += job.size
    return batch


def _run(batch: list[_Job]) -> None:
    served, direction, count = batch[0].key
    texts = [text for job in batch for text in job.texts]
    try:
        results = iter(served.translator.translate_texts(texts, direction, count=count))
    except Exception as error:
        if len(batch) == 1:
            batch[0].result.set_exception(error)
        else:  # one request's fault must not fail its neighbours
            for job in batch:
                _run([job])
        return
    for job in batch:
        job.result.set_result(list(itertools.islice(results, len(job.texts))))
