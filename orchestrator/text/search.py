"""What the text layer asks of a beam search, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Example(NamedTuple):
    """The token ids of a pair from the translation memory."""

    source: list[int]
    target: list[int]


class Query(NamedTuple):
    """A sentence's token ids, and the near matches that are to steer its translation."""

    ids: list[int]
    examples: Sequence[Example] = ()


@dataclass(frozen=True)
class Hypothesis:
    """An output's token ids, and its log-probability for each token, in which engines round."""

    ids: list[int]
    score: float = field(compare=False)


Beam = list[Hypothesis]  # the best first
Search = Callable[[list[Query]], list[Beam]]  # all queries of a call have examples, or none has
