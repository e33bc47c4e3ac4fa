"""The controller: works through a plan, one version at a time."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from orchestrator.cluster.gauges import Gauges
from orchestrator.episode.agenda import Pending, agenda
from orchestrator.episode.release import refusal, release
from orchestrator.plan.schema import Plan
from orchestrator.progress import Progress, Watcher
from orchestrator.runtime import ray_session
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

if TYPE_CHECKING:
    from orchestrator.episode.runner import Runner

Announcer = Callable[[Version, bool], None]  # a version, and whether this run made it


class Controller(ExitStack):
    """Ray starts with the first work, unless a `runner` is given, and ends with the block."""

    def __init__(self, plan: Plan, watch: Watcher, runner: "Runner | None" = None) -> None:
        super().__init__()
        self.gauges = Gauges(plan.model)
        self._resources, self._watch, self._given = plan.resources, watch, runner

    def make(self, plan: Plan, model: StoredModel, announce: Announcer) -> None:
        """Make the versions that the store lacks. All input is read before it is touched."""
        known = model.numbers()
        items = agenda(plan, model, self._watch)
        with model.claim():
            if model.numbers() != known:  # another run ended while the corpora were being read
                items = agenda(plan, model, self._watch)
            parent = None
            for item in items:
                if isinstance(item, Pending):
                    from orchestrator.episode.steps import make_version

                    version = make_version(item, parent, model, self._runner)
                else:
                    version = item
                announce(version, isinstance(item, Pending))
                parent = version.version

    @cached_property
    def _runner(self) -> "Runner":
        if self._given:
            return self._given
        from orchestrator.cluster.runner import RayRunner

        self.enter_context(ray_session())
        self.enter_context(self.gauges.exported())
        return RayRunner(self._resources, self._measure)

    def _measure(self, progress: Progress) -> None:
        self.gauges.watch(progress)
        self._watch(progress)


def run_plan(
    plan: Plan,
    model: StoredModel,
    watch: Watcher,
    announce: Announcer,
    runner: "Runner | None" = None,
) -> None:
    """Make, judge and promote what the store lacks. Raises `GateRefusal` at the first refusal."""
    with Controller(plan, watch, runner) as controller:

        def judge(version: Version, is_new: bool) -> None:
            verdict = release(plan, model, version)
            controller.gauges.judged(version, verdict.passed)
            announce(version, is_new)
            if not verdict.passed:
                raise refusal(model, version.version, verdict)

        controller.make(plan, model, judge)
