"""What the text layer asks of a translation memory and of a beam search, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol


class Match(NamedTuple):
    """A stored pair whose source is near a sentence."""

    source: str
    target: str
    percent: int


class Matcher(Protocol):
    """A translation memory; see `memory/memory.py`."""

    def exact(self, text: str) -> str | None: ...

    def near(self, sentence: str) -> list[Match]: ...


class Example(NamedTuple):
    """The token ids of a near match."""

    source: list[int]
    target: list[int]


class Query(NamedTuple):
    """A sentence's token ids, and the near matches that are to steer its translation."""

    ids: list[int]
    examples: Sequence[Example] = ()


@dataclass(frozen=True)
class Hypothesis:
    """An output's token ids, and their mean log-probability, which each engine rounds its way."""

    ids: list[int]
    score: float = field(compare=False)


Beam = list[Hypothesis]  # the best first
Search = Callable[[list[Query]], list[Beam]]  # all queries of a call have examples, or none has
