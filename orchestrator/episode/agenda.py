"""Which steps of a plan the store already has, and the text of those that it has not."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.data.corpus import Corpus, Reserved, locations, read_corpora
from orchestrator.data.heldout import load_held_out
from orchestrator.data.sources import Location, identify, still_are
from orchestrator.data.vocabulary import Vocabulary
from orchestrator.errors import InputError
from orchestrator.plan.schema import SPLITS, Base, Episode, Plan
from orchestrator.progress import Watcher
from orchestrator.store.files import fingerprint
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Source, Version

if TYPE_CHECKING:
    from orchestrator.models.checkpoint import Checkpoint

_CHECKPOINT = "pretrained"  # its key among a version's sources


@dataclass(frozen=True)
class Pending:
    """A step that has to run, with its corpora read and found sound."""

    plan: Plan
    step: Base | Episode
    recipe: str
    corpora: list[Corpus]
    sources: dict[str, list[Source]]
    checkpoint: "Checkpoint | None"


def agenda(plan: Plan, model: StoredModel, watch: Watcher) -> list[Version | Pending]:
    """For each step, its stored version or its text. Writes nothing to the store."""
    stored, done = model.versions(), list[Version]()
    for step in plan.steps:
        if not (found := _find(plan, step, done[-1] if done else None, stored)):
            break
        done.append(found)
    if len(done) == len(plan.steps):
        return list(done)

    checkpoint, steps, known = None, plan.steps, Vocabulary()
    if plan.base.pretrained:
        if done:
            known = known.load_changes(model.lineage(done[0].version)[0])
        else:
            from orchestrator.models.checkpoint import Checkpoint  # imports transformers

            checkpoint = Checkpoint.open(plan.base, plan.folder)
            known = checkpoint.vocabulary
        steps = [step.renamed(known.find) for step in steps]
    _check_directions(steps, known)
    todo = list(zip(plan.steps, steps, strict=True))[len(done) :]
    reserved = Reserved()
    for version in done:
        for sets in load_held_out([model.version_folder(version.version)]).values():
            for way, pairs in sets.items():
                reserved.add(way, pairs)
    items: list[Version | Pending] = list(done)
    for said, step in todo:
        corpora = read_corpora(step.corpora, plan.folder, reserved, watch)
        sources = _identify(plan, step)
        items.append(Pending(plan, step, _recipe(plan, said), corpora, sources, checkpoint))
    return items


def _find(
    plan: Plan, step: Base | Episode, parent: Version | None, stored: list[Version]
) -> Version | None:
    for version in reversed(stored):
        if (
            version.parent == (parent.version if parent else None)
            and version.recipe == _recipe(plan, step)
            and all(at.still_is(version.sources[key]) for key, at in _locations(plan, step).items())
            and still_are(_checkpoint_files(plan, step), version.sources.get(_CHECKPOINT, []))
        ):
            return version
    return None


def _check_directions(steps: list[Base | Episode], base: Vocabulary) -> None:
    sources, targets = set(base.sources), set(base.targets)
    for step in steps:
        sources.update(way.source for way in step.trained)
        targets.update(way.target for way in step.trained)
        for corpus in step.corpora:
            unable = [w for w in corpus.ways if w.source not in sources or w.target not in targets]
            if unable and (corpus.directions or unable == corpus.ways):
                source, target = unable[0]
                lacks = f"read {source}" if source not in sources else f"write {target}"
                raise InputError(
                    f"{step.name} scores {unable[0]}, but by then the model cannot {lacks}; "
                    "train that in an episode first"
                )


def _identify(plan: Plan, step: Base | Episode) -> dict[str, list[Source]]:
    sources = {key: location.identify() for key, location in _locations(plan, step).items()}
    if files := _checkpoint_files(plan, step):
        sources[_CHECKPOINT] = [identify(file, file.name) for file in files]
    return sources


def _checkpoint_files(plan: Plan, step: Base | Episode) -> list[Path]:
    folder = step.local_checkpoint(plan.folder) if isinstance(step, Base) else None
    endings = (".json", ".safetensors", ".bin", ".model", ".spm")
    return sorted(path for path in folder.glob("*") if path.suffix in endings) if folder else []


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
        [spec.pair, spec.ways, spec.columns, [s for s in SPLITS if getattr(spec, s)]]
        for spec in step.corpora
    ]
    said["training"] = step.training.given()
    if (int8_loss := plan.int8_loss(step.name)) is not None:
        said["max_int8_loss"] = int8_loss
    if isinstance(step, Episode):
        said["probe"] = step.probe.given()
        if step.retention == "pruned" and len(step.candidates) > 1:
            said["max_forgetting"] = plan.gate.max_forgetting  # it takes part in choosing b
    return fingerprint(said, plan.seed)
