"""The translation memory that an entry's version carries."""

from pathlib import Path
from typing import NamedTuple

from orchestrator.episode.pending import Pending
from orchestrator.languages import Direction
from orchestrator.memory.index import Entry, distinct, write_entries
from orchestrator.memory.reading import ReviewedText
from orchestrator.plan.schema import Episode
from orchestrator.progress import Progress, Watcher
from orchestrator.store.models import StoredModel
from orchestrator.store.records import MemoryFile, Version
from orchestrator.store.stages import Stage


class NewMemory(NamedTuple):
    """The memory of a version that is about to be stored, and the stage with its new files."""

    model: StoredModel
    number: int
    files: list[MemoryFile]
    stage: Stage | None = None

    def path_of(self, file: MemoryFile) -> Path:
        if self.stage and file.version == self.number:
            return self.stage.folder(file.name) / file.name
        return self.model.memory_path(file)


def memory_for(
    item: Version | Pending, number: int, parent: int | None, model: StoredModel, watch: Watcher
) -> NewMemory:
    """The parent's memory, the entry's own, and all that `remember` has put into production."""
    files = [file for file in model.memory(parent) if file.episode]
    remembered = model.remembered(model.production())
    if isinstance(item, Version):
        own = [file for file in item.memory if file.episode == item.episode]
        return NewMemory(model, number, [*files, *own, *remembered])
    if not item.entry.memory:
        return NewMemory(model, number, [*files, *remembered])
    name, stage = item.entry.name, model.stages.stage("memory", number, item.recipe, item.sources)
    stage.path.remove()  # what an interrupted run left
    with stage.building() as draft:
        for direction, found in _entries(item, _age(item, number, model), watch).items():
            entries = distinct(found)
            files.append(
                MemoryFile(direction=direction, version=number, pairs=len(entries), episode=name)
            )
            write_entries(entries, draft / files[-1].name)
    return NewMemory(model, number, [*files, *remembered], stage)


def _age(pending: Pending, number: int, model: StoredModel) -> int:
    """A corpus overrules no correction. Nor do post-edits that are trained again, a later one."""
    entry = pending.entry
    if not (isinstance(entry, Episode) and entry.continues):
        return 0
    return min((v.version for v in model.versions() if v.episode == entry.name), default=number)


def _entries(pending: Pending, since: int, watch: Watcher) -> dict[Direction, list[Entry]]:
    """All reviewed pairs of the entry's `train`, also those that training leaves out."""
    found, task = dict[Direction, list[Entry]](), f"{pending.entry.name}: memory"
    for spec in (spec for spec in pending.entry.corpora if spec.train):
        text = ReviewedText.of(spec, pending.plan.folder, watch)
        for direction in spec.used_directions:
            found.setdefault(direction, []).extend(text.entries(since, direction != spec.pair))
        watch(
            Progress(
                task, note="; ".join([f"{len(text.units):,} pairs", *text.warnings]), finished=True
            )
        )
    return found
