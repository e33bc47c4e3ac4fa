"""Which steps of a plan the store already has, and the text of those that it has not."""

from dataclasses import dataclass

from orchestrator.data.corpus import Corpus, locations
from orchestrator.data.sources import Location
from orchestrator.plan.schema import SPLITS, Base, Episode, Plan
from orchestrator.progress import Watcher
from orchestrator.store.files import fingerprint
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Source, Version


@dataclass(frozen=True)
class Pending:
    """A step that has to run, with its corpora read and found sound."""

    plan: Plan
    step: Base | Episode
    corpora: list[Corpus]
    sources: dict[str, list[Source]]

    @property
    def recipe(self) -> str:
        return _recipe(self.plan, self.step)


def agenda(plan: Plan, model: StoredModel, watch: Watcher) -> list[Version | Pending]:
    """For each step, its stored version or its text. Writes nothing to the store."""
    stored = model.versions()
    items: list[Version | Pending] = []
    for step in plan.steps:
        parent = items[-1] if items else None
        found = None if isinstance(parent, Pending) else _find(plan, step, parent, stored)
        items.append(found or _read(plan, step, watch))
    return items


def _find(
    plan: Plan, step: Base | Episode, parent: Version | None, stored: list[Version]
) -> Version | None:
    for version in reversed(stored):
        if (
            version.parent == (parent.version if parent else None)
            and version.recipe == _recipe(plan, step)
            and all(at.still_is(version.sources[key]) for key, at in _locations(plan, step).items())
        ):
            return version
    return None


def _read(plan: Plan, step: Base | Episode, watch: Watcher) -> Pending:
    corpora = [Corpus(spec, plan.folder, watch) for spec in step.corpora]
    sources = {key: location.identify() for key, location in _locations(plan, step).items()}
    return Pending(plan, step, corpora, sources)


def _locations(plan: Plan, step: Base | Episode) -> dict[str, Location]:
    return {
        f"{index}.{split}": location
        for index, spec in enumerate(step.corpora)
        for split, location in locations(spec, plan.folder).items()
    }


def _recipe(plan: Plan, step: Base | Episode) -> str:
    """A hash of what the plan says about a step, apart from where its files lie.

    Defaults are left out, so that a release that adds a key or changes a default does not make
    a finished plan look new.
    """
    said = step.model_dump(exclude_defaults=True, exclude={"corpora", "training", "probe"})
    said["corpora"] = [
        [spec.ways, [split for split in SPLITS if getattr(spec, split)]] for spec in step.corpora
    ]
    said["training"] = step.training.given()
    if isinstance(step, Episode):
        said["probe"] = step.probe.given()
        if step.retention == "pruned" and len(step.candidates) > 1:
            said["max_forgetting"] = plan.gate.max_forgetting  # it takes part in choosing b
    return fingerprint(said, plan.seed)
