"""A model's promotions and rollbacks. Every later release must be able to read them."""

from datetime import UTC, datetime
from typing import Self

from pydantic import Field

from orchestrator.store.records import FORMAT, Record


class Move(Record):
    """A promotion, or a rollback from the version `undone`."""

    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    version: int
    undone: int | None = None
    forced: bool = False  # the gate did not allow it, and the user overruled the gate


class Production(Record):
    """The promotions that have not been rolled back, oldest first."""

    format: int = FORMAT
    stack: list[int] = []
    newest_promoted: int = 0
    history: list[Move] = []  # releases before format 3 kept none
    forced_places: list[int] = []  # the indices in `stack` that were reached by force

    @property
    def current(self) -> int | None:
        return self.stack[-1] if self.stack else None

    @property
    def withdrawn(self) -> list[int]:
        """The versions whose promotions have all been rolled back."""
        promoted = {self.newest_promoted, *(move.undone or move.version for move in self.history)}
        return sorted(promoted - {0, *self.stack})

    @property
    def forced(self) -> list[int]:
        """The versions that were forced in, unless production has since gone back behind them."""
        onwards = (self.stack[place:] for place in self.forced_places)
        return [numbers[0] for numbers in onwards if numbers[0] == min(numbers)]

    def promoted(self, number: int, forced: bool = False) -> Self:
        if number == self.current and not forced:
            return self
        stack = self.stack if number == self.current else [*self.stack, number]
        moved = self._moved(stack, Move(version=number, forced=forced))
        return moved.changed(newest_promoted=max(self.newest_promoted, number))

    def rolled_back(self, promotions: int, forced: bool = False) -> Self:
        stack = self.stack[:-promotions]
        return self._moved(stack, Move(version=stack[-1], undone=self.current, forced=forced))

    def without(self, number: int) -> Self:
        """The promotions less those of a version that is not the current one.

        If it was forced in, the next promotion takes that over, since it may rest on it.
        """
        kept = [place for place, promoted in enumerate(self.stack) if promoted != number]
        places = {
            sum(other < place for other in kept)
            for place in self.forced_places
            if place in kept or number in self.forced
        }
        return self.changed(stack=[self.stack[p] for p in kept], forced_places=sorted(places))

    def _moved(self, stack: list[int], move: Move) -> Self:
        places = {place for place in self.forced_places if place < len(stack)}
        if move.forced:
            places.add(len(stack) - 1)
        return self.changed(
            stack=stack, history=[*self.history, move], forced_places=sorted(places)
        )
