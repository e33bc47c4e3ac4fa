"""A model as a base and the grafts on top of it, and the view that each direction gets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors.torch import load_file, save_file

from orchestrator.data.vocabulary import Vocabulary
from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.models.patch import Patch, load_masks
from orchestrator.models.weights import Weights
from orchestrator.plan.schema import Retention
from orchestrator.plan.settings import Dimensions
from orchestrator.store.files import checksums, fingerprint
from orchestrator.store.records import Record

_HEADER_FILE = "graft.json"
_WEIGHTS_FILE = "weights.safetensors"


class Header(Record):
    """What a graft is for."""

    dimensions: Dimensions
    trained: list[Direction]
    retention: Retention
    digest: str = ""  # of the graft's weights and vocabulary


@dataclass(frozen=True)
class Graft:
    """One folder of a lineage: the base's weights, or an episode's patch."""

    folder: Path
    header: Header
    vocabulary: Vocabulary


def save_graft(
    folder: Path, header: Header, content: Weights | Patch, vocabulary: Vocabulary, on: "Lineage"
) -> None:
    """Fill an empty folder with a graft that goes on top of the lineage `on`."""
    if isinstance(content, Patch):
        content.save(folder)
    else:
        save_file(content, folder / _WEIGHTS_FILE)
    vocabulary.save(folder, on.vocabulary)
    digest = fingerprint(checksums(folder))
    header.model_copy(update={"digest": digest}).write(folder / _HEADER_FILE)


@dataclass(frozen=True)
class View:
    """All that translating one direction needs. Equal keys mean equal translations."""

    direction: Direction
    grafts: tuple[Graft, ...]  # up to the one whose weights the direction uses
    pruned_by: tuple[Graft, ...]  # later grafts that took weights away from it

    @property
    def dimensions(self) -> Dimensions:
        return self.grafts[0].header.dimensions

    @property
    def vocabulary(self) -> Vocabulary:
        return self.grafts[-1].vocabulary

    @cached_property
    def key(self) -> str:
        """The source language is left out: it only selects a tokenizer."""
        digests = [[g.header.digest for g in part] for part in (self.grafts, self.pruned_by)]
        return fingerprint(digests, self.direction.target)

    def weights(self) -> Weights:
        weights = Lineage(self.grafts).weights()
        for graft in self.pruned_by:
            for name, mask in load_masks(graft.folder).items():
                weights[name] = weights[name].masked_fill(mask, 0)
        return weights


@dataclass(frozen=True)
class Lineage:
    """A version, or a candidate for one. The empty lineage is the parent of a base."""

    grafts: tuple[Graft, ...] = ()

    @classmethod
    def open(cls, folders: Iterable[Path]) -> "Lineage":
        lineage = cls()
        for folder in folders:
            lineage = lineage.plus(folder)
        return lineage

    def plus(self, folder: Path) -> "Lineage":
        header = Header.read(folder / _HEADER_FILE)
        return Lineage((*self.grafts, Graft(folder, header, self.vocabulary.load_changes(folder))))

    @property
    def vocabulary(self) -> Vocabulary:
        return self.grafts[-1].vocabulary if self.grafts else Vocabulary.empty()

    @property
    def languages(self) -> Sequence[str]:
        return list(self.vocabulary.languages)

    @property
    def key(self) -> str:
        """Identifies the newest weights and vocabulary, wherever they are stored."""
        return fingerprint([graft.header.digest for graft in self.grafts])

    def weights(self) -> Weights:
        """The newest graft's weights, from which the next episode starts."""
        weights = load_file(self.grafts[0].folder / _WEIGHTS_FILE)
        for graft in self.grafts[1:]:
            weights = Patch.load(graft.folder).apply(weights)
        return weights

    def view(self, direction: Direction) -> View:
        """The last graft that trained the direction; if none did, that of its newer language."""
        for code in direction:
            if code not in self.languages:
                known = ", ".join(self.languages)
                raise InputError(f"the model has no language {code!r}; it has {known}")
        if direction.source == direction.target:
            raise InputError(f"source and target are both {direction.source}")
        depths = list(enumerate(self.grafts, start=1))
        depth = max(
            (depth for depth, graft in depths if direction in graft.header.trained),
            default=next(d for d, g in depths if direction.within(g.vocabulary.languages)),
        )
        pruned_by = tuple(g for g in self.grafts[depth:] if g.header.retention == "pruned")
        return View(direction, self.grafts[:depth], pruned_by)
