"""The controller: works through a plan, one version at a time."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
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

Announcer = Callable[[Version, bool], None]  # a judged version, and whether this run made it


def run_plan(
    plan: Plan,
    model: StoredModel,
    watch: Watcher,
    announce: Announcer,
    runner: "Runner | None" = None,
) -> None:
    """Make, judge and promote what the store lacks. Raises `GateRefusal` at the first refusal.

    All input is read before the store is touched, and Ray starts only if there is work and no
    other `runner` is given.
    """
    known = model.numbers()
    items, gauges = agenda(plan, model, watch), Gauges(model.name)

    def measured(progress: Progress) -> None:
        gauges.watch(progress)
        watch(progress)

    with model.claim(), ExitStack() as session:
        if model.numbers() != known:  # another run ended while the corpora were being read
            items = agenda(plan, model, watch)

        @cache
        def on_ray() -> "Runner":
            from orchestrator.cluster.runner import RayRunner

            session.enter_context(ray_session())
            session.enter_context(gauges.exported())
            return RayRunner(plan.resources, measured)

        parent = None
        for item in items:
            if isinstance(item, Pending):
                from orchestrator.episode.steps import make_version

                version = make_version(item, parent, model, runner or on_ray())
            else:
                version = item
            verdict = release(plan, model, version)
            gauges.judged(version, verdict.passed)
            announce(version, isinstance(item, Pending))
            if not verdict.passed:
                raise refusal(model, version.version, verdict)
            parent = version.version
