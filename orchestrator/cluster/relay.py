"""Carries progress and errors from Ray workers to the controller's process."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from orchestrator.errors import LingraftError
from orchestrator.progress import Progress, Watcher

_INTERVAL_SECONDS = 0.5


def on_this_node() -> dict[str, str]:
    """A label selector for the caller's node. Elsewhere an actor could be lost, or hold a node."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


def user_error(error: BaseException) -> BaseException:
    """The error that a task raised, if it has a message for the user; else Ray's own."""
    cause = error.cause if isinstance(error, RayTaskError) else None
    return cause if isinstance(cause, LingraftError | OSError) else error


@ray.remote(num_cpus=0)
class _Mailbox:
    def __init__(self) -> None:
        self._latest: dict[str, Progress] = {}

    def put(self, progress: Progress) -> None:
        self._latest[progress.task] = progress

    def take(self) -> list[Progress]:
        latest, self._latest = self._latest, {}
        return list(latest.values())


class _Sender:
    """A watcher that can be sent to a worker."""

    def __init__(self, mailbox: Any) -> None:
        self._mailbox = mailbox
        self._last = 0.0

    def __call__(self, progress: Progress) -> None:
        if progress.finished or time.time() - self._last >= _INTERVAL_SECONDS:
            ray.get(self._mailbox.put.remote(progress))
            self._last = time.time()


class Relay:
    def __init__(self, watch: Watcher) -> None:
        self._watch = watch
        self._lock = threading.Lock()  # several blocks may be open at once
        self._mailbox = _Mailbox.options(label_selector=on_this_node()).remote()  # type: ignore[attr-defined]

    @contextmanager
    def open(self) -> Iterator[Watcher]:
        """A watcher to send to workers. All their reports have arrived when the block ends."""
        closed = threading.Event()
        thread = threading.Thread(target=self._forward, args=(closed,), daemon=True)
        thread.start()
        try:
            yield _Sender(self._mailbox)
        finally:
            closed.set()
            thread.join()

    def _forward(self, closed: threading.Event) -> None:
        last_round = False
        while not last_round:
            last_round = closed.wait(_INTERVAL_SECONDS)
            try:
                with self._lock:
                    for progress in ray.get(self._mailbox.take.remote()):
                        self._watch(progress)
            except RayError:  # Ray is going down, which the main thread will report
                return
