"""Mixes more text into an episode's training data. The result is a data stage like any other."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Protocol

from orchestrator.batches.tokens import Bitext
from orchestrator.languages import Direction
from orchestrator.progress import Watcher
from orchestrator.store.stages import Stage
from orchestrator.vocabulary.vocabulary import Vocabulary
from orchestrator.workspace.data_index import DataIndex, MixedText, Origin, part_folder
from orchestrator.workspace.workspace import Workspace


@dataclass
class Mixture:
    """A data stage that is being written. It starts as a copy of the episode's data so far."""

    folder: Path
    vocabulary: Vocabulary
    index: DataIndex

    def text_of(self, direction: Direction) -> list[Bitext]:
        return self.index.read_text(self.folder, self.vocabulary, [direction])

    def add(
        self,
        origin: Origin,
        direction: Direction,
        chunks: Iterable[Bitext],
        most: float = inf,
        weight: float = 1.0,
    ) -> int:
        """Returns the number of pairs. In sampling each counts as `weight`, and all as `most`."""
        number, pairs = len(self.index.parts), 0
        for chunk in filter(len, chunks):
            chunk.append_to(part_folder(self.folder, number))
            rows = chunk.targets.counts(self.vocabulary.size).nonzero()[0].tolist()
            self.vocabulary = self.vocabulary.with_outputs(direction.target, rows)
            pairs += len(chunk)
        if pairs:
            weight = min(weight, most / pairs)
            part = MixedText(origin=origin, direction=direction, pairs=pairs, weight=weight)
            self.index = self.index.changed(parts=[*self.index.parts, part])
        return pairs


class Mixer(Protocol):
    """A step that adds text. It is picklable, and a worker calls it to write `output`."""

    @property
    def output(self) -> Stage: ...

    def __call__(self, watch: Watcher) -> None: ...


def mixed_stage(workspace: Workspace, origin: Origin, *inputs: object) -> Stage:
    data, held_out = workspace.data.name, workspace.old_text_checksums
    return workspace.model.stages.stage("mixed", data, held_out, origin, *inputs)


@contextmanager
def mixing(workspace: Workspace, stage: Stage) -> Iterator[Mixture]:
    start, data = workspace.start().vocabulary, workspace.data.folder()
    with stage.building() as draft:
        for file in workspace.data.files():
            (copy := draft / file.relative_to(data)).parent.mkdir(exist_ok=True)
            shutil.copyfile(file, copy)
        mixture = Mixture(draft, start.load_changes(data), DataIndex.of(data))
        yield mixture
        mixture.vocabulary.save(draft, start)
        mixture.index.save(draft)
