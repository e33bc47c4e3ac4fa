"""The plan that the store keeps with each version, so that a model can be continued anywhere.

It lists exactly the version's entries, and marks each as `stored`. So none of its paths is read,
and a file that happens to have the same name elsewhere cannot cause any training.
"""

import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.episode.recipes import recipe_of, stored_key, training_recipe_of
from orchestrator.plan.editing import plan_text
from orchestrator.plan.loader import load_plan
from orchestrator.plan.schema import Plan
from orchestrator.store.files import fingerprint
from orchestrator.store.models import StoredModel
from orchestrator.store.records import KeptPlan, Version

Content = dict[str, Any]  # a plan as plain data

_KEYS = {"model", "base", "episodes", "gate", "seed"}  # the others say where it runs and serves
_URL = re.compile(r"(https?://)(?:[^/?]*@)?([^?]*)(\?.*)?")


def keep_plan(plan: Plan, model: StoredModel, version: Version) -> None:
    content = plan.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    ancestry = model.ancestry(version.version)
    kept = KeptPlan(content=narrowed(content, ancestry), origin=origin_of(plan))
    if kept != KeptPlan.find(file := model.plan_file(version.version)):
        kept.write(file)


def origin_of(plan: Plan) -> str:
    return f"{platform.node()}:{plan.folder.resolve()}"


def missing_from(plan: Plan, model: StoredModel) -> list[Content]:
    """The episodes of production that a plan lacks, although nobody deleted them from it.

    They were added from another folder, or `lingraft remove` took them out and was rolled back.
    """
    if not ((number := model.production()) and (kept := model.kept_plan(number))):
        return []
    names, removed = [entry.name for entry in plan.entries], model.removals().episodes
    return [
        keys
        for keys, version in zip(kept.content["episodes"], model.ancestry(number)[1:], strict=True)
        if version.episode not in names
        if kept.origin != origin_of(plan) or version.known_recipe in removed
    ]


def removed_since(plan: Plan, model: StoredModel) -> list[str]:
    """The names of the plan's episodes that `lingraft remove` has taken out of production."""
    serving = {version.known_recipe for version in model.ancestry(model.production())}
    removed = set(model.removals().episodes) - serving
    return [
        episode.name
        for episode in plan.episodes
        if removed & {training_recipe_of(plan, episode), recipe_of(plan, episode)}
    ]


def narrowed(content: Mapping[str, Any], ancestry: Sequence[Version]) -> Content:
    """A plan with only the entries of these versions, each marked as stored."""
    kept: Content = without_secrets({key: content[key] for key in content if key in _KEYS})
    by_name = {episode["name"]: episode for episode in kept.get("episodes", [])}
    kept["episodes"] = [by_name[version.episode] for version in ancestry[1:]]
    if retired := kept.get("gate", {}).get("retire"):
        names = {version.episode for version in ancestry}
        kept["gate"]["retire"] = [text for text in retired if text.partition("/")[0] in names]
    entries = zip([kept["base"], *kept["episodes"]], as_plan(kept).entries, ancestry, strict=True)
    for keys, entry, version in entries:
        keys["stored"] = stored_key(version, entry)
    return kept


def as_plan(content: Mapping[str, Any]) -> Plan:
    return load_plan(Path("the kept plan"), plan_text(content))


def without_secrets(value: Any) -> Any:
    """A copy of plain data in which no URL has a password or a query, such as a signature."""
    if isinstance(value, Mapping):
        return {key: without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_secrets, value))
    if isinstance(value, str) and (url := _URL.fullmatch(value)):
        # The hash keeps apart two URLs that differ only in their queries.
        return url[1] + url[2] + (f"#{fingerprint(url[3])[:6]}" if url[3] else "")
    return value
