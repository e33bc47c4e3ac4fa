"""Which overlay is built on which, and which one serves a direction.

The graph holds no weights, so the same rules resolve a stored version and, before anything is
trained, a plan. An overlay goes by its index in the plan's order; the base has index 0.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from orchestrator.languages import Direction, closest
from orchestrator.plan.settings import Retention

OverlayStack = Sequence[int]  # overlays that are applied one on top of the other, the base first


@dataclass(frozen=True)
class Node:
    """The base or an overlay."""

    sources: tuple[str, ...]  # the languages that it can read, with all that it is built on
    targets: tuple[str, ...]
    trained: Sequence[Direction]
    retention: Retention | None = "exact"  # None: it takes over the directions of its start
    below: OverlayStack = ()  # what it was trained on top of
    chained: bool = False  # see `store/upgrade.py`

    @property
    def languages(self) -> list[str]:
        return list(dict.fromkeys(self.sources + self.targets))

    def covers(self, direction: Direction) -> bool:
        return direction.source in self.sources and direction.target in self.targets


class Leg(NamedTuple):
    """One half of a pivoted direction, and the overlay that serves it."""

    direction: Direction
    overlay: int


@dataclass(frozen=True)
class OverlayGraph:
    nodes: tuple[Node, ...] = ()
    modular: bool = False  # any encoder works with any decoder, whichever overlays hold them

    def plus(
        self,
        trained: Sequence[Direction],
        retention: Retention | None,
        below: OverlayStack,
        chained: bool = False,
    ) -> Self:
        """The graph with one more overlay, trained on top of `below`."""
        start = self.nodes[-1 if self.modular else below[-1]]
        sources = dict.fromkeys([*start.sources, *(direction.source for direction in trained)])
        targets = dict.fromkeys([*start.targets, *(direction.target for direction in trained)])
        node = Node(tuple(sources), tuple(targets), trained, retention, below, chained)
        return replace(self, nodes=(*self.nodes, node))

    def stack(self, index: int) -> OverlayStack:
        """The overlays whose weights are applied for overlay `index`, itself last."""
        return range(index + 1) if self.modular else [*self.nodes[index].below, index]

    def owner(self, direction: Direction, among: OverlayStack | None = None) -> int | None:
        """The overlay that serves a direction directly, if any knows both its languages.

        That is the first one that can, until a later one trains the direction or takes it over.
        """
        owner = None
        for index in range(len(self.nodes)) if among is None else among:
            node = self.nodes[index]
            if node.covers(direction) and (
                owner is None or direction in node.trained or _takes_over(node, owner)
            ):
                owner = index
        return owner

    def pivot(self, direction: Direction) -> list[Leg]:
        """The two legs by which a direction can go through a third language, or none."""
        english = self._english
        if (owner := self.owner(direction)) is not None:
            # Legs from the owner's own stack change only when the direct route does.
            return self._legs(direction, english, self.stack(owner)) if english else []
        trained = {leg for node in self.nodes for leg in node.trained}
        hubs = sorted(self.languages, key=lambda code: code != english)
        routes = (self._legs(direction, hub, None) for hub in hubs)
        return max(
            routes, default=[], key=lambda legs: (len(legs), sum(d in trained for d, _ in legs))
        )

    def covers(self, direction: Direction) -> bool:
        return self.owner(direction) is not None or bool(self.pivot(direction))

    @cached_property
    def languages(self) -> list[str]:
        return list(dict.fromkeys(code for node in self.nodes for code in node.languages))

    @cached_property
    def _english(self) -> str | None:
        return closest("en", self.languages)

    @property
    def current_base(self) -> int:
        """The weights that the base's directions run on: the base, or a fine-tuning of it."""
        base = 0
        for index, node in enumerate(self.nodes):
            if _takes_over(node, base):
                base = index
        return base

    def start_of(
        self, trained: Sequence[Direction], retention: Retention | None, init_from: Collection[str]
    ) -> OverlayStack:
        """What a new episode is trained on top of, and so all that it depends on."""
        if self.modular:
            return self._holders({*init_from, *(code for pair in trained for code in pair)})
        base = self.current_base
        if retention == "pruned":
            starts = [
                index
                for index, node in enumerate(self.nodes)
                if node.retention == "pruned" and base in node.below
            ][-1:]
        elif init_from:
            starts = [self._overlay_of(code) for code in init_from]
        else:
            starts = [start for direction in trained for start in self._starts(direction)]
        # Where the directions have different overlays: the deepest, and of equals the first.
        stacks = (self.stack(start) for start in starts if start != base)
        return max(stacks, key=len, default=self.stack(base))

    def _starts(self, direction: Direction) -> list[int]:
        """A trained direction's own overlay; for a new one, those that added its languages."""
        if any(direction in node.trained for node in self.nodes):
            return [self._trained_owner(direction)]
        known = self.nodes[self.current_base].languages
        return [self._overlay_of(code) for code in direction if code not in known]

    def _overlay_of(self, code: str) -> int:
        """The owner of the first direction that an episode trained with a language.

        A language of the base has an overlay only for its directions into and out of English.
        """
        base = self.current_base
        known = self.nodes[base].languages
        for direction in (pair for node in self.nodes[1:] for pair in node.trained):
            if code in direction and (
                code not in known or {*direction} - {code} == {self._english}
            ):
                return self._trained_owner(direction)
        return base

    def _trained_owner(self, direction: Direction) -> int:
        owner = self.owner(direction)
        assert owner is not None, "the overlay that trained a direction can serve it"
        return owner

    def _holders(self, languages: Collection[str]) -> OverlayStack:
        """In a modular model: the overlays with modules of these languages, and what they need."""
        needed = {0}
        for index, node in enumerate(self.nodes[1:], 1):
            before = self.nodes[index - 1]
            added = {*node.sources} - {*before.sources} | {*node.targets} - {*before.targets}
            if added.intersection(languages):
                needed.update([*node.below, index])
        return sorted(needed)

    def _legs(self, direction: Direction, hub: str, among: OverlayStack | None) -> list[Leg]:
        if hub in direction:
            return []
        halves = Direction(direction.source, hub), Direction(hub, direction.target)
        legs = [Leg(half, at) for half in halves if (at := self.owner(half, among)) is not None]
        return legs if len(legs) == len(halves) else []


def _takes_over(node: Node, owner: int) -> bool:
    """Whether an overlay becomes the new weights of the directions that `owner` serves."""
    return node.retention is None and (node.chained or node.below[-1] == owner)
