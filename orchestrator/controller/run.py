"""Where a plan's path starts: make its versions, have the gate judge each, and promote them."""

from collections.abc import Callable

from orchestrator.controller.kept_plans import keep_plan
from orchestrator.controller.release import refusal, release
from orchestrator.controller.scheduler import make_versions
from orchestrator.episode.runner import Runner
from orchestrator.errors import GateRefusal
from orchestrator.plan.schema import Plan
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

Announcer = Callable[[Version, bool], None]  # gets a judged version, and whether this run made it


def run_plan(
    plan: Plan,
    model: StoredModel,
    runner: Runner,
    announce: Announcer = lambda version, is_new: None,
    promote: bool = True,
) -> None:
    """Make, judge and promote what the store lacks. If any is held back, `GateRefusal` ends it."""
    refused: list[int] = []

    def judge(version: Version, is_new: bool) -> bool:
        keep_plan(plan, model, version)
        standing = release(plan, model, version, runner, promote)
        announce(version, is_new)
        if not standing.is_accepted:
            refused.append(standing.refused or version.version)
        return standing.is_accepted

    skipped = make_versions(plan, model, runner, judge)
    if refused:
        lines = [str(refusal(model, number)) for number in refused]
        lines += [f"{name} was skipped: it builds on {below}" for name, below in skipped.items()]
        lines += [
            f"To accept it all the same: lingraft promote {model.label(number)} --force"
            for number in refused
        ]
        raise GateRefusal("\n".join(lines))
