"""The controller: runs a plan, on Ray unless it is given another runner."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from orchestrator.cluster.gauges import Gauges
from orchestrator.controller.planning import resolve_plan
from orchestrator.controller.release import refusal, release
from orchestrator.controller.scheduler import Judge, Scheduler
from orchestrator.episode.pending import Pending
from orchestrator.errors import GateRefusal
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Plan
from orchestrator.progress import Progress, Watcher
from orchestrator.runtime import ray_session
from orchestrator.store.garbage import tidy
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

if TYPE_CHECKING:
    from orchestrator.cluster.runner import RayRunner
    from orchestrator.episode.runner import Runner

Announcer = Callable[[Version, bool], None]  # gets a version, and whether this run made it


class Controller(ExitStack):
    """Starts Ray when there first is work, unless a `runner` is given, and stops it on exit."""

    def __init__(self, plan: Plan, watch: Watcher, runner: "Runner | None" = None) -> None:
        super().__init__()
        self.gauges = Gauges(plan.model)
        self._resources, self._watch, self._given = plan.resources, watch, runner

    def make(self, plan: Plan, model: StoredModel, judge: Judge) -> dict[str, str]:
        """Make the versions that the store lacks, having read all input before writing to it.

        Returns the entries that were skipped, each with the one that it could not build on.
        """
        known = model.numbers()
        items = resolve_plan(plan, model, self._watch)
        with model.claim():
            if model.numbers() != known:  # another run ended while the corpora were being read
                items = resolve_plan(plan, model, self._watch)
            if not self._given:
                self._start_early(items)
            runner = cache(lambda: self._given or self._runner_for(items, model))
            skipped = Scheduler(plan, items, model, runner, self._watch).run(judge)
            tidy(model)
        return skipped

    def _start_early(self, items: Sequence[Version | Pending]) -> None:
        """A worker gets ready while this process imports torch and tokenises."""
        entries = [item.entry for item in items if isinstance(item, Pending)]
        trains = sum(not (isinstance(entry, Base) and entry.pretrained) for entry in entries)
        # Episodes that train side by side start workers of their own.
        if trains == 1 or (trains and self._ray_runner.capacity(2) == 1):
            self._ray_runner.workers.start()

    def _runner_for(self, items: Sequence[Version | Pending], model: StoredModel) -> "Runner":
        """Its workers make the checks of `lingraft doctor` as they start."""
        from orchestrator.cluster.demands import with_demands

        runner = self._ray_runner
        return replace(runner, fleet=with_demands(runner.fleet, items, model, model.lock_file))

    @cached_property
    def _ray_runner(self) -> "RayRunner":
        from orchestrator.cluster.runner import RayRunner

        self.enter_context(ray_session())
        self.enter_context(_without_gpus())
        self.enter_context(self.gauges.exported())
        return RayRunner.of(self._resources, self._measure, session=self)

    def _measure(self, progress: Progress) -> None:
        self.gauges.watch(progress)
        self._watch(progress)


@contextmanager
def _without_gpus() -> Iterator[None]:
    """The controller tries out versions, and has reserved no GPU. Ray has counted them by now."""
    visible = os.environ.get(name := "CUDA_VISIBLE_DEVICES")
    os.environ[name] = ""
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if visible is None else {name: visible})


def run_plan(
    plan: Plan,
    model: StoredModel,
    watch: Watcher,
    announce: Announcer,
    runner: "Runner | None" = None,
    promote: bool = True,
) -> None:
    """Make, judge and promote what the store lacks. If any is held back, `GateRefusal` ends it."""
    refused: list[int] = []
    with Controller(plan, watch, runner) as controller:

        def judge(version: Version, is_new: bool) -> bool:
            standing = release(plan, model, version, watch, promote)
            controller.gauges.judged(version, standing)
            announce(version, is_new)
            if not standing.is_accepted:
                refused.append(standing.refused or version.version)
            return standing.is_accepted

        skipped = controller.make(plan, model, judge)
    if refused:
        lines = [str(refusal(model, number)) for number in refused]
        lines += [
            f"{name} was skipped: it builds on {lacking}" for name, lacking in skipped.items()
        ]
        lines += [
            f"To accept it all the same: lingraft promote {model.label(number)} --force"
            for number in refused
        ]
        raise GateRefusal("\n".join(lines))
