"""What running a plan would do to each of its entries, and why."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from orchestrator.episode.pending import Pending
from orchestrator.episode.recipes import has_same_settings, has_same_text
from orchestrator.plan.schema import Plan
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version


class Change(NamedTuple):
    episode: str
    action: Literal["done", "reused", "new", "again", "dropped"]
    reason: str


def changes(plan: Plan, model: StoredModel, items: Sequence[Version | Pending]) -> Iterator[Change]:
    """For `items` as `resolve_plan` gives them, and for what production has and the plan lacks."""
    serving = model.ancestry(model.production())
    earlier = {version.episode: version for version in [*model.versions(), *serving]}
    pending = [item.entry.name for item in items if isinstance(item, Pending)]
    parent, is_unbroken = None, True
    for entry, item in zip(plan.entries, items, strict=True):
        name = entry.name
        if isinstance(item, Version):
            is_unbroken &= item.parent == parent
            label, parent = model.label(item.version), item.version
            if is_unbroken:
                yield Change(name, "done", f"is {label}")
            else:
                yield Change(name, "reused", f"keeps the overlay of {label}, and is scored again")
            continue
        is_unbroken = False
        if not (version := earlier.get(name)):
            yield Change(name, "new", "is new")
            continue
        if not has_same_settings(version, plan, entry):
            why = "its settings have changed"
        elif not has_same_text(version, plan, entry):
            why = "its files have changed"
        elif below := [other for other in item.built_on if other in pending]:
            why = f"it is built on {below[-1]}"
        else:
            why = "the entries before it have changed"
        verb = "imported" if item.pretrained and entry is plan.base else "trained"
        yield Change(name, "again", f"is {verb} again, since {why}")
    for version in serving:
        if version.episode not in [entry.name for entry in plan.entries]:
            yield Change(version.episode, "dropped", "is in production, but not in this plan")
