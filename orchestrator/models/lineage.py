"""A model as a base and the grafts on top of it, and the view that each direction gets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors.torch import load_file

from orchestrator.data.framing import Frame
from orchestrator.data.vocabulary import Language, Vocabulary
from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.models.architecture import Architecture
from orchestrator.models.patch import Patch, load_masks
from orchestrator.models.weights import Weights, save_weights
from orchestrator.plan.methods import Retention
from orchestrator.store.files import checksums, fingerprint
from orchestrator.store.records import Record

_HEADER_FILE = "graft.json"
_WEIGHTS_FILE = "weights.safetensors"


class Header(Record):
    """What a graft is for."""

    architecture: Architecture
    trained: list[Direction]
    retention: Retention | None  # None moves every direction to this graft's weights
    passed_on: bool = True  # if not, later grafts get its new rows and nothing else
    adapters: bool = False
    digest: str = ""  # of the graft's weights, vocabulary and architecture

    @property
    def stands_alone(self) -> bool:
        """Whether it runs on none of the weights that later grafts may prune."""
        return not (self.passed_on or self.adapters)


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
        save_weights(content, folder / _WEIGHTS_FILE)
    vocabulary.save(folder, on.vocabulary)
    digest = fingerprint(checksums(folder), header.architecture)
    header.changed(digest=digest).write(folder / _HEADER_FILE)


@dataclass(frozen=True)
class View:
    """All that translating one direction needs."""

    direction: Direction
    grafts: tuple[Graft, ...]  # up to the one whose weights the direction uses
    pruned_by: tuple[Graft, ...]  # later grafts that took weights away from it

    @property
    def architecture(self) -> Architecture:
        return self.grafts[0].header.architecture

    @property
    def vocabulary(self) -> Vocabulary:
        return self.grafts[-1].vocabulary

    @property
    def has_adapters(self) -> bool:
        return self.grafts[-1].header.adapters

    @property
    def target(self) -> Language:
        return self.vocabulary[self.direction.target]

    @cached_property
    def frame(self) -> Frame:
        return self.vocabulary.frame(self.direction)

    @cached_property
    def key(self) -> str:
        """Names the weights and the output layer, which many directions may share."""
        digests = [[g.header.digest for g in part] for part in (self.grafts, self.pruned_by)]
        return fingerprint(digests, self.target.spans, self.frame.start[0])

    def weights(self) -> Weights:
        weights = _weights_of(self.grafts, own=self.grafts[-1])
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
        return self.grafts[-1].vocabulary if self.grafts else Vocabulary()

    @property
    def architecture(self) -> Architecture:
        return self.grafts[0].header.architecture

    @property
    def languages(self) -> Sequence[str]:
        return list(self.vocabulary.languages)

    @property
    def key(self) -> str:
        """Identifies the newest weights and vocabulary, wherever they are stored."""
        return fingerprint([graft.header.digest for graft in self.grafts])

    def weights(self) -> Weights:
        """Those from which the next episode starts."""
        return _weights_of(self.grafts, own=None)

    def direction(self, source: str, target: str) -> Direction:
        """The direction that a user means, if the model has it."""
        direction = Direction(self.source(source), self.target(target))
        if direction == direction.reverse:
            raise InputError(f"source and target are both {direction.source}")
        return direction

    def source(self, code: str) -> str:
        return self._among(code, "from", self.vocabulary.sources)

    def target(self, code: str) -> str:
        return self._among(code, "into", self.vocabulary.targets)

    def view(self, direction: Direction) -> View:
        """The last graft that trained or moved the direction, or that of its newer language."""
        able = [
            (n, g.header) for n, g in enumerate(self.grafts, 1) if g.vocabulary.covers(direction)
        ]
        depth = max(
            (n for n, header in able if direction in header.trained or not header.retention),
            default=able[0][0],
        )
        later = () if self.grafts[depth - 1].header.stands_alone else self.grafts[depth:]
        pruned_by = tuple(graft for graft in later if graft.header.retention == "pruned")
        return View(direction, self.grafts[:depth], pruned_by)

    def _among(self, code: str, word: str, able: list[str]) -> str:
        if (name := self.vocabulary.find(code)) is None or name not in able:
            listed = ", ".join(able)
            raise InputError(f"the model does not translate {word} {code!r}, only {word} {listed}")
        return name


def _weights_of(grafts: Sequence[Graft], own: Graft | None) -> Weights:
    weights = load_file(grafts[0].folder / _WEIGHTS_FILE)
    for graft in grafts[1:]:
        patch = Patch.load(graft.folder)
        counts = graft.header.passed_on or graft is own
        weights = (patch if counts else Patch(rows=patch.rows)).apply(weights)
    return weights
