"""The interface through which episodes use hardware, and an implementation without Ray."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from orchestrator.episode.pending import Pending
from orchestrator.episode.stopping import StopWhenBehind
from orchestrator.progress import Progress, Watcher, unwatched
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Point, Version

if TYPE_CHECKING:  # it imports torch
    from orchestrator.episode.phases import Phase

T = TypeVar("T")


@dataclass(frozen=True)
class TrialRun:
    """The validations of one trial. The trial finished if its phase's output exists."""

    curve: list[Point] = field(default_factory=list)
    diverged: bool = False


class Runner(Protocol):
    """Decides where work runs: in this process, or on Ray (`cluster/runner.py`)."""

    @property
    def watch(self) -> Watcher:
        """The callback for progress."""

    def expect(self, items: Sequence[Version | Pending], model: StoredModel) -> None:
        """Learn, before any work, which of a plan's entries are stored and which are to train."""

    def train(self, phase: Phase) -> None:
        """Run one phase to its end."""

    def search(self, phases: Sequence[Phase], stop_early: bool) -> list[TrialRun]:
        """Run phases as the trials of a search. `stop_early` may end those that fall behind."""

    def compute(self, work: Callable[[Watcher], T]) -> T:
        """Run other heavy work, such as scoring, on a worker."""

    def capacity(self, wanted: int) -> int:
        """How many episodes can train at once: from 1 to `wanted`."""

    def submit(self, job: Callable[[Runner], T], in_background: bool) -> Future[T]:
        """Run a job with a runner like this one. `in_background`, others may start meanwhile."""


def completed(result: T) -> Future[T]:
    future = Future[T]()
    future.set_result(result)
    return future


class _Behind(Exception):
    """Ends the training of a trial that has fallen behind."""


@dataclass
class InProcessRunner:
    """Runs everything in this process, one thing at a time, as on a machine without Ray."""

    watch: Watcher = unwatched

    def expect(self, items: Sequence[Version | Pending], model: StoredModel) -> None:
        pass

    def train(self, phase: Phase) -> None:
        phase.run(self.watch)

    def search(self, phases: Sequence[Phase], stop_early: bool) -> list[TrialRun]:
        rule = StopWhenBehind([phase.settings for phase in phases], stop_early)
        diverged = [
            self._diverges(phase, partial(rule.observe, n)) for n, phase in enumerate(phases)
        ]
        return list(map(TrialRun, rule.curves, diverged))

    def compute(self, work: Callable[[Watcher], T]) -> T:
        return work(self.watch)

    def capacity(self, wanted: int) -> int:
        return 1

    def submit(self, job: Callable[[Runner], T], in_background: bool) -> Future[T]:
        return completed(job(self))

    def _diverges(self, phase: Phase, may_go_on: Callable[[Point], bool]) -> bool:
        """Run a trial as long as its validations allow, and say whether it diverged."""
        from orchestrator.training.loop import Diverged

        def observe(step: int, point: Point | None) -> None:
            if point and not may_go_on(point):
                raise _Behind

        try:
            if phase.output.exists():  # from an earlier run; later trials are compared with it
                for point in phase.curve:
                    may_go_on(point)
            elif phase.can_start:
                phase.run(self.watch, observe)
        except _Behind:
            self.watch(Progress(phase.title, note="stopped: behind the best", finished=True))
        except Diverged:
            return True
        return False
