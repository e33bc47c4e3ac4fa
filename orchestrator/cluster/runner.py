"""The runner that puts an episode's work on Ray."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import ray
from ray.exceptions import RayTaskError

from orchestrator.cluster.hardware import Hardware
from orchestrator.cluster.relay import Relay
from orchestrator.cluster.train import run_job
from orchestrator.cluster.tune import run_trials
from orchestrator.episode.phases import Phase
from orchestrator.episode.runner import Attempt
from orchestrator.errors import LingraftError
from orchestrator.progress import Progress, Watcher

T = TypeVar("T")


class RayRunner:
    """Phases go to Ray Train, searches to Ray Tune, and the rest becomes Ray tasks."""

    def __init__(self, watch: Watcher) -> None:
        self.watch = watch
        self._relay = Relay(watch)
        self._hardware = Hardware.available()

    def train(self, phase: Phase) -> None:
        self.watch(Progress(phase.title, note="starting a worker"))
        with self._relay.open() as watch:
            run_job(phase, self._hardware, watch)

    def search(self, phases: Sequence[Phase]) -> list[Attempt]:
        with self._relay.open() as watch:
            return run_trials(phases, self._hardware, watch)

    def compute(self, work: Callable[[Watcher], T]) -> T:
        task: Any = _call.options(num_cpus=self._hardware.cpus, num_gpus=self._hardware.gpus)
        with self._relay.open() as watch:
            try:
                return ray.get(task.remote(work, watch))  # type: ignore[no-any-return]
            except RayTaskError as error:
                if isinstance(error.cause, LingraftError):
                    raise error.cause from None
                raise


@ray.remote
def _call(work: Callable[[Watcher], T], watch: Watcher) -> T:
    return work(watch)
