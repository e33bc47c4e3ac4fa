"""The runner that puts an episode's work on Ray.

Ray, and the modules that import it, are imported only once there is work. So a finished plan starts
no Ray, and `ray_session` can make its settings first.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from orchestrator.cluster.gauges import Gauges
from orchestrator.episode.pending import Pending
from orchestrator.episode.runner import Runner, TrialRun, completed
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Plan
from orchestrator.progress import Progress, Watcher
from orchestrator.runtime import ray_session
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

if TYPE_CHECKING:
    from orchestrator.cluster.hardware import Fleet
    from orchestrator.cluster.train import TrainWorkers
    from orchestrator.episode.phases import Phase

T = TypeVar("T")
_Opener = Callable[[], AbstractContextManager[Watcher]]  # of a watcher to send to workers


class RayRunner(ExitStack):
    """Phases go to Ray Train, searches to Ray Tune, and the rest to a kept worker or a task.

    It starts Ray at its first work. On exit it cancels the background jobs, and stops Ray.
    """

    def __init__(self, plan: Plan, watch: Watcher, inherited: "Fleet | None" = None) -> None:
        """Inside a background job, Ray is running, and `inherited` has the workers to request."""
        super().__init__()
        self.gauges = Gauges(plan.model)
        self._plan, self._watch, self._inherited = plan, watch, inherited
        self._demanding = inherited  # see `_fleet`
        self._remote_watch: _Opener = lambda: nullcontext(watch)  # until `_granted` starts a relay

    def watch(self, progress: Progress) -> None:
        self.gauges.watch(progress)
        self._watch(progress)

    def expect(self, items: Sequence[Version | Pending], model: StoredModel) -> None:
        """Has a worker get ready, while this process imports torch and tokenises."""
        self._items, self._model, self._demanding = items, model, None
        entries = [item.entry for item in items if isinstance(item, Pending)]
        trains = sum(not (isinstance(entry, Base) and entry.pretrained) for entry in entries)
        # Episodes that train side by side start workers of their own.
        if trains == 1 or (trains and self.capacity(2) == 1):
            self._workers.start()

    def train(self, phase: "Phase") -> None:
        hardware = self._fleet.training
        from orchestrator.cluster.rendezvous import run_worker
        from orchestrator.cluster.train import Order

        def work(rank: int, address: str | None) -> None:
            if not phase.output.exists():  # a worker may be lost after the result was stored
                run_worker(phase, hardware, rank, address, watch)

        self.watch(Progress(phase.title, note="waiting for workers"))
        with self._remote_watch() as watch:
            self._workers.perform(Order(phase.title, work, watch, lambda: phase.checkpoints.step))

    def search(self, phases: Sequence["Phase"], stop_early: bool) -> list[TrialRun]:
        self._workers.release()
        from orchestrator.cluster.tune import run_trials

        with self._remote_watch() as watch:
            return run_trials(phases, self._fleet.trials, watch, stop_early)

    def compute(self, work: Callable[[Watcher], T]) -> T:
        hardware = self._fleet.scoring
        import ray

        from orchestrator.cluster.relay import user_error
        from orchestrator.cluster.train import Order

        with self._remote_watch() as watch:
            task = partial(work, watch)
            if self._workers.are_kept:
                return self._workers.perform(Order("scoring", lambda *_: hardware.run(task), watch))
            try:
                return ray.get(hardware.start(task))  # type: ignore[no-any-return]
            except ray.exceptions.RayTaskError as error:
                raise user_error(error) from None

    def capacity(self, wanted: int) -> int:
        hardware, count = self._granted.training, 1
        from orchestrator.cluster.nodes import Nodes

        nodes = Nodes()
        while count < wanted and nodes.can_supply(
            (count + 1) * hardware.workers, hardware.per_worker
        ):
            count += 1
        return count

    def submit(self, job: Callable[[Runner], T], in_background: bool) -> Future[T]:
        """A background job gets a process of its own, since Ray Tune has global state."""
        if self._inherited or not in_background:
            return completed(job(self))
        self._workers.release()
        import ray

        from orchestrator.cluster.relay import on_this_node, user_error

        watch = self.enter_context(self._remote_watch())
        task: Any = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(_drive)
        task = task.options(label_selector=on_this_node())
        reference, future = task.remote(job, self._plan, watch, self._fleet), Future[T]()
        self.callback(ray.cancel, reference, force=True)

        def settle(done: Future[T]) -> None:
            if error := done.exception():
                future.set_exception(user_error(error))
            else:
                future.set_result(done.result())

        reference.future().add_done_callback(settle)
        return future

    @cached_property
    def _granted(self) -> "Fleet":
        """The workers that the cluster can supply. The first use starts Ray."""
        if self._inherited:
            return self._inherited
        self.enter_context(ray_session())
        self.enter_context(_without_gpus())
        self.enter_context(self.gauges.exported())
        from orchestrator.cluster.hardware import Fleet
        from orchestrator.cluster.nodes import Nodes
        from orchestrator.cluster.relay import Relay

        self._remote_watch = Relay(self.watch).open
        return Fleet.granted(self._plan.resources, Nodes())

    @property
    def _fleet(self) -> "Fleet":
        """The granted workers, with the checks that they make as they start. Imports torch."""
        if not self._demanding:
            granted = self._granted
            from orchestrator.cluster.demands import with_demands

            self._demanding = with_demands(granted, self._items, self._model, self._model.lock_file)
        return self._demanding

    @cached_property
    def _workers(self) -> "TrainWorkers":
        hardware = self._granted.training
        from orchestrator.cluster.train import TrainWorkers

        return self.enter_context(TrainWorkers(hardware, shares_cluster=bool(self._inherited)))


def _drive(job: Callable[[Runner], T], plan: Plan, watch: Watcher, fleet: "Fleet") -> T:
    """A background job's process. It only directs the work, on workers that it requests."""
    with RayRunner(plan, watch, fleet) as runner:
        return job(runner)


@contextmanager
def _without_gpus() -> Iterator[None]:
    """Hide the GPUs, which Ray has counted, from this process: they are the workers'."""
    visible = os.environ.get(name := "CUDA_VISIBLE_DEVICES")
    os.environ[name] = ""
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if visible is None else {name: visible})
