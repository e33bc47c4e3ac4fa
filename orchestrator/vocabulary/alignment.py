"""Word alignment: which token of a sentence stands for which of its translation.

It is IBM Model 1 with a prior for the diagonal (Dyer et al. 2013). Both directions are trained
together, on the links that they agree on (Liang et al. 2006), which keeps a rare token from
collecting every word around it.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Numbers = NDArray[np.int32]
Shares = NDArray[np.float32]
Words = Sequence[str]

# A cell is a source token and a target token of one pair. So many take 0.8 GB and a few seconds.
MAX_CELLS = 8_000_000

_ROUNDS = 5
_DIAGONAL_PULL = 4
_MOST_WORDS = 40  # of a sentence; a longer one says little about which word is which
_LIKELY = 0.5  # a word can have only one link above this probability


class Side:
    """One side of some sentence pairs: the ids of all tokens, and the length of each sentence."""

    def __init__(self, ids: Numbers, lengths: Numbers) -> None:
        self.ids = ids
        self.lengths = lengths

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]]) -> Self:
        ids = np.array([token for sentence in sentences for token in sentence], np.int32)
        return cls(ids, np.array(list(map(len, sentences)), np.int32))

    @classmethod
    def of_words(cls, sentences: Iterable[Words]) -> Self:
        ids: dict[str, int] = {}
        return cls.of([[ids.setdefault(word, len(ids)) for word in words] for words in sentences])


class Alignment:
    """For each cell its `pair`, its `places` in each side's `ids`, and its `entry`.

    The entries are the distinct pairs of ids among the cells, and `entry_ids` has each side's.
    """

    def __init__(
        self, sources: Side, targets: Side, *, diagonal_pull: float = _DIAGONAL_PULL
    ) -> None:
        self.sides = sources, targets
        cells = sources.lengths * targets.lengths
        self.pair = np.repeat(np.arange(len(cells), dtype=np.int32), cells)
        within = np.arange(cells.sum(), dtype=np.int32) - _starts(cells)[self.pair]
        positions = np.divmod(within, targets.lengths[self.pair])
        self.places, relative = [], []
        for side, position in zip(self.sides, positions, strict=True):
            self.places.append(_starts(side.lengths)[self.pair] + position)
            relative.append(((position + 0.5) / side.lengths[self.pair]).astype(np.float32))
        self.prior: Shares = np.exp(-diagonal_pull * abs(relative[0] - relative[1]))
        keys = sources.ids[self.places[0]].astype(np.int64) << 32 | targets.ids[self.places[1]]
        keys, self.entry = np.unique(keys, return_inverse=True)
        self.entry_ids = keys >> 32, keys & 0xFFFFFFFF
        self.links = self._trained()  # for each cell, the probability that its tokens are linked

    def counts(self, shape: tuple[int, int]) -> sparse.csr_array:
        """How often each source id is linked to each target id."""
        return sparse.csr_array((np.bincount(self.entry, self.links), self.entry_ids), shape)

    def _trained(self) -> Shares:
        tables = [np.ones(len(self.entry_ids[0]), np.float32)] * 2
        for _ in range(_ROUNDS):
            links = np.ones_like(self.prior)
            for table, explained in zip(tables, reversed(self.places), strict=True):
                weights = table[self.entry] * self.prior
                links *= weights / sums(explained, weights)[explained]
            counts = sums(self.entry, np.sqrt(links))
            tables = [counts / (sums(ids, counts)[ids] + 1) for ids in self.entry_ids]
        return links


def word_links(pairs: Sequence[tuple[Words, Words]]) -> list[list[tuple[int, int]]]:
    """For each pair, the positions of the words that translate each other, one to one.

    A word that its sentence repeats gets no link, since nothing tells its uses apart.
    """
    links: list[list[tuple[int, int]]] = [[] for _ in pairs]
    usable = [
        n for n, pair in enumerate(pairs) if all(0 < len(side) <= _MOST_WORDS for side in pair)
    ]
    blocks = math.ceil(sum(len(pairs[n][0]) * len(pairs[n][1]) for n in usable) / MAX_CELLS)
    for block in (usable[first::blocks] for first in range(blocks)):
        first_side, second_side = (Side.of_words(pairs[n][side] for n in block) for side in (0, 1))
        # A pull to the diagonal would lose most links of a language with another word order.
        alignment = Alignment(first_side, second_side, diagonal_pull=0)
        likely = alignment.links > _LIKELY
        numbers = alignment.pair[likely]
        sources, targets = (
            (places[likely] - _starts(side.lengths)[numbers]).tolist()
            for side, places in zip(alignment.sides, alignment.places, strict=True)
        )
        for number, source, target in zip(numbers, sources, targets, strict=True):
            links[block[number]].append((source, target))
    return links


def _starts(lengths: Numbers) -> Numbers:
    """Where each of some runs begins, if they lie end to end."""
    return np.asarray(lengths.cumsum() - lengths, np.int32)


def sums(groups: NDArray[np.integer], values: NDArray[np.floating], size: int = 0) -> Shares:
    """The sum of the values in each group, but never quite 0, so that it can be divided by."""
    return np.bincount(groups, values, size).astype(np.float32) + np.float32(1e-20)
