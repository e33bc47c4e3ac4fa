"""The translation memory that an entry's version carries."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.episode.pending import Pending
from orchestrator.languages import Direction
from orchestrator.memory.index import Entry, distinct, read_entries, write_entries
from orchestrator.memory.reading import ReviewedText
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
    serving = model.memory(model.production())
    files = [file for file in model.memory(parent) if file.episode]
    remembered = [file for file in serving if not file.episode]
    if isinstance(item, Version):
        own = [file for file in item.memory if file.episode == item.episode]
        return NewMemory(model, number, [*files, *own, *remembered])
    if not item.entry.memory:
        return NewMemory(model, number, [*files, *remembered])
    name, stage = item.entry.name, model.stages.stage("memory", number, item.recipe, item.sources)
    stage.path.remove()  # what an interrupted run left
    with stage.building() as draft:
        for direction, entries in _entries(item, number, watch).items():
            earlier = [f for f in serving if (f.episode, f.direction) == (name, direction)]
            entries = _with_ages(distinct(entries), map(model.memory_path, earlier))
            files.append(
                MemoryFile(direction=direction, version=number, pairs=len(entries), episode=name)
            )
            write_entries(entries, draft / files[-1].name)
    return NewMemory(model, number, [*files, *remembered], stage)


def _entries(pending: Pending, number: int, watch: Watcher) -> dict[Direction, list[Entry]]:
    """All reviewed pairs of the entry's `train`, also those that training leaves out."""
    found, task = dict[Direction, list[Entry]](), f"{pending.entry.name}: memory"
    for spec in (spec for spec in pending.entry.corpora if spec.train):
        text = ReviewedText.of(spec, pending.plan.folder, watch)
        for direction in spec.used_directions:
            found.setdefault(direction, []).extend(text.entries(number, direction != spec.pair))
        watch(
            Progress(
                task, note="; ".join([f"{len(text.units):,} pairs", *text.warnings]), finished=True
            )
        )
    return found


def _with_ages(entries: Sequence[Entry], earlier: Iterable[Path]) -> list[Entry]:
    """A pair that the episode had before keeps its age, so that it undoes no later correction."""
    ages = {entry[:3]: entry.since for path in earlier for entry in read_entries(path)}
    return [entry._replace(since=ages.get(entry[:3], entry.since)) for entry in entries]
