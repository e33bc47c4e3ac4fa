"""A version as a base and its overlays, and the view that each direction gets."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.families.architecture import Architecture
from orchestrator.families.weights import Weights, dtype_of, save_weights
from orchestrator.languages import Direction
from orchestrator.overlays.edits import edits_of, materialised
from orchestrator.overlays.graph import Node, OverlayGraph, OverlayStack
from orchestrator.overlays.overlay import WEIGHTS_FILE, Header, Overlay
from orchestrator.overlays.patch import Patch
from orchestrator.overlays.view import ModularView, View
from orchestrator.store.files import checksums, fingerprint
from orchestrator.store.records import HEADER_FILE
from orchestrator.store.upgrade import upgraded_base_header, upgraded_header
from orchestrator.vocabulary.vocabulary import Vocabulary


def save_overlay(
    folder: Path, header: Header, content: Weights | Patch, vocabulary: Vocabulary, on: "Lineage"
) -> None:
    """Fill an empty folder with an overlay that was trained on top of all of `on`."""
    if isinstance(content, Patch):
        content.save(folder)
    else:
        save_weights(content, folder / WEIGHTS_FILE)
    vocabulary.save(folder, on.vocabulary)
    digest = fingerprint(checksums(folder), header.architecture)
    header.changed(digest=digest, built_on=on.digests or None).write(folder / HEADER_FILE)


@dataclass(frozen=True)
class Lineage:
    """The base and the overlays of a version, in the plan's order. A base's parent is empty."""

    overlays: tuple[Overlay, ...] = ()
    graph: OverlayGraph = field(default_factory=OverlayGraph)

    @classmethod
    def open(cls, folders: Iterable[Path]) -> "Lineage":
        return reduce(cls.plus, folders, cls())

    def plus(self, folder: Path) -> "Lineage":
        """The lineage with the overlay in `folder`. What that was built on must be in this one."""
        if not self.overlays:
            return _of_base(folder)
        upgrade = partial(upgraded_header, earlier_digests=self.digests)
        header = Header.read(folder / HEADER_FILE, upgrade)
        indices = {digest: index for index, digest in enumerate(self.digests)}
        below = [indices[digest] for digest in header.built_on or ()]
        graph = self.graph.plus(header.trained, header.retention, below, header.chained)
        start = self.overlays[graph.stack(len(self.overlays))[-2]].vocabulary
        vocabulary = start.merged(start.load_changes(folder))
        return Lineage((*self.overlays, Overlay(folder, header, vocabulary)), graph)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """All the languages. For token ids use a view's: independent overlays reuse the same."""
        return reduce(
            Vocabulary.merged, (overlay.vocabulary for overlay in self.overlays), Vocabulary()
        )

    @property
    def architecture(self) -> Architecture:
        return self.overlays[0].header.architecture

    @property
    def languages(self) -> Sequence[str]:
        return list(self.vocabulary.languages)

    @property
    def folders(self) -> list[Path]:
        return [overlay.folder for overlay in self.overlays]

    @property
    def digests(self) -> list[str]:
        return [overlay.header.digest for overlay in self.overlays]

    @property
    def key(self) -> str:
        """Identifies the weights and vocabularies, wherever they are stored."""
        return fingerprint(self.digests)

    def weights(self, only: Collection[str] | None = None) -> Weights:
        """Those of the last overlay with all that it is built on, as in `View.weights`."""
        stack = self._overlays_of(self.graph.stack(len(self.overlays) - 1))
        return materialised(
            partial(edits_of, stack, ()), dtype_of(self.architecture.precision), only
        )

    def direction(self, source: str, target: str) -> Direction:
        """The direction that a user means, if the model has it."""
        direction = Direction(self.source(source), self.target(target))
        if direction == direction.reverse:
            raise InputError(f"source and target are both {direction.source}")
        if not self.covers(direction):
            raise InputError(
                f"the model does not translate {direction}: separate episodes added its languages, "
                "and no third language links them; train it in an episode"
            )
        return direction

    def source(self, code: str) -> str:
        return self._among(code, "from", self.vocabulary.sources)

    def target(self, code: str) -> str:
        return self._among(code, "into", self.vocabulary.targets)

    def covers(self, direction: Direction) -> bool:
        """Whether the direction can be translated, directly or through a third language."""
        return self.graph.covers(direction)

    def is_direct(self, direction: Direction) -> bool:
        """Whether a direction has a view, which takes one overlay that knows both its languages."""
        return self.graph.owner(direction) is not None

    def view(self, direction: Direction) -> View:
        if (owner := self.graph.owner(direction)) is None:
            legs = " and ".join(str(leg.direction) for leg in self.graph.pivot(direction))
            instead = f"use {legs}, or " if legs else ""
            raise InputError(
                f"no single network translates {direction}, since separate episodes added its "
                f"languages; {instead}train it in an episode"
            )
        return self._view(direction, owner)

    def general_view(self, direction: Direction) -> View:
        """The view whose translations of general text a direct direction is to keep.

        That is its last one before any anchored episodes, so that their losses cannot add up.
        """
        owner = self.graph.owner(direction)
        while owner and direction in (self.overlays[owner].header.anchored or ()):
            owner = self.graph.owner(direction, self.graph.nodes[owner].below)
        assert owner is not None, "an anchored direction has a view below"
        return self._view(direction, owner)

    def was_trained(self, direction: Direction) -> bool:
        """Whether the plan, or the makers of a pretrained base, trained a direction."""
        base = self.overlays[0]
        return any(direction in overlay.header.trained for overlay in self.overlays) or (
            base.header.architecture.pretrained and base.vocabulary.covers(direction)
        )

    def pivot(self, direction: Direction) -> list[View]:
        """The two legs of a zero-shot direction through a third language, if it has any."""
        legs = [] if self.was_trained(direction) else self.graph.pivot(direction)
        return [self._view(*leg) for leg in legs]

    def _view(self, direction: Direction, owner: int) -> View:
        if (direction, owner) not in self._views:
            pruned_by = tuple(
                overlay
                for overlay, node in zip(self.overlays, self.graph.nodes, strict=True)
                if node.retention == "pruned" and owner in node.below
                if not self.overlays[owner].header.stands_alone
            )
            kind = ModularView if self.architecture.modular else View
            overlays = self._overlays_of(self.graph.stack(owner))
            self._views[direction, owner] = kind(direction, overlays, pruned_by)
        return self._views[direction, owner]

    def _overlays_of(self, stack: OverlayStack) -> tuple[Overlay, ...]:
        """A stack's overlays. One below an overlay that is not chained is always `passed_on`."""
        overlays = [self.overlays[index] for index in stack]
        for position, above in enumerate(stack[1:]):
            header = overlays[position].header
            if not (header.passed_on or self.graph.nodes[above].chained):
                overlays[position] = replace(
                    overlays[position], header=header.changed(passed_on=True)
                )
        return tuple(overlays)

    @cached_property
    def _views(self) -> dict[tuple[Direction, int], View]:
        """The views made so far. They are kept because each caches its frame and its key."""
        return {}

    def _among(self, code: str, word: str, able: list[str]) -> str:
        if (name := self.vocabulary.find(code)) is None or name not in able:
            listed = ", ".join(able)
            raise InputError(f"the model does not translate {word} {code!r}, only {word} {listed}")
        return name


def _of_base(folder: Path) -> Lineage:
    vocabulary = Vocabulary().load_changes(folder)
    upgrade = partial(upgraded_base_header, framing_scheme=vocabulary.framing.scheme)
    header = Header.read(folder / HEADER_FILE, upgrade)
    node = Node(tuple(vocabulary.sources), tuple(vocabulary.targets), header.trained)
    graph = OverlayGraph((node,), header.architecture.modular)
    return Lineage((Overlay(folder, header, vocabulary),), graph)
