"""The runner that puts an episode's work on Ray."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import ray
from ray.exceptions import RayTaskError

from orchestrator.cluster.hardware import Fleet
from orchestrator.cluster.nodes import Nodes
from orchestrator.cluster.relay import Relay, on_this_node, own_error
from orchestrator.cluster.train import Order, TrainWorkers
from orchestrator.episode.runner import Runner, TrialRun, completed
from orchestrator.plan.resources import Resources
from orchestrator.progress import Progress, Watcher

if TYPE_CHECKING:  # the first worker starts while the controller imports torch
    from orchestrator.episode.phases import Phase

T = TypeVar("T")


@dataclass(frozen=True)
class RayRunner:
    """Phases go to Ray Train, searches to Ray Tune, and the rest to a kept worker or a task."""

    watch: Watcher
    remote_watch: Callable[[], AbstractContextManager[Watcher]]  # a watcher to send to workers
    fleet: Fleet
    session: ExitStack | None  # its end cancels the background jobs; None inside such a job
    workers: TrainWorkers

    @classmethod
    def of(cls, resources: Resources, watch: Watcher, session: ExitStack) -> "RayRunner":
        fleet = Fleet.granted(resources, Nodes())
        workers = session.enter_context(TrainWorkers(fleet.training, shares_cluster=False))
        return cls(watch, Relay(watch).open, fleet, session, workers)

    def train(self, phase: "Phase") -> None:
        from orchestrator.cluster.rendezvous import run_worker

        def work(rank: int, address: str | None) -> None:
            if not phase.output.exists():  # a worker may be lost after the result was stored
                run_worker(phase, hardware, rank, address, watch)

        hardware = self.fleet.training
        self.watch(Progress(phase.title, note="waiting for workers"))
        with self.remote_watch() as watch:
            self.workers.perform(Order(phase.title, work, watch, lambda: phase.checkpoints.step))

    def search(self, phases: Sequence["Phase"], stop_early: bool) -> list[TrialRun]:
        self.workers.release()
        from orchestrator.cluster.tune import run_trials

        with self.remote_watch() as watch:
            return run_trials(phases, self.fleet.trials, watch, stop_early)

    def compute(self, work: Callable[[Watcher], T]) -> T:
        hardware = self.fleet.scoring
        with self.remote_watch() as watch:
            task = partial(work, watch)
            if self.workers.are_kept:
                return self.workers.perform(Order("scoring", lambda *_: hardware.run(task), watch))
            try:
                return ray.get(hardware.start(task))  # type: ignore[no-any-return]
            except RayTaskError as error:
                raise own_error(error) from None

    def capacity(self, wanted: int) -> int:
        nodes, hardware, count = Nodes(), self.fleet.training, 1
        while count < wanted and nodes.can_supply((count + 1) * hardware.workers, hardware.each):
            count += 1
        return count

    def submit(self, job: Callable[[Runner], T], in_background: bool) -> Future[T]:
        """A background job gets a process of its own, since Ray Tune has global state."""
        if not (in_background and self.session):
            return completed(job(self))
        self.workers.release()
        watch = self.session.enter_context(self.remote_watch())
        task: Any = _drive.options(label_selector=on_this_node())
        reference, future = task.remote(job, self.fleet, watch), Future[T]()
        self.session.callback(ray.cancel, reference, force=True)

        def settle(done: Future[T]) -> None:
            if error := done.exception():
                future.set_exception(own_error(error))
            else:
                future.set_result(done.result())

        reference.future().add_done_callback(settle)
        return future


@ray.remote(num_cpus=0, max_calls=1, max_retries=0)
def _drive(job: Callable[[Runner], T], fleet: Fleet, watch: Watcher) -> T:
    """Only directs the work, which runs on workers that it requests."""
    with TrainWorkers(fleet.training, shares_cluster=True) as workers:
        return job(RayRunner(watch, lambda: nullcontext(watch), fleet, None, workers))
