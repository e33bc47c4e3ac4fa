"""The validation and test text that a plan's training text must stay clear of."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from orchestrator.corpora.twins import twin_key
from orchestrator.languages import Direction, Pair


@dataclass(frozen=True)
class Signatures:
    """Numbers that stand for each line of the training text while it is screened."""

    hashes: NDArray[np.uint64]  # [pairs]
    twin_keys: NDArray[np.int64]  # [pairs, 2]
    is_identical: NDArray[np.bool_]  # [pairs]


@dataclass
class ReservedText:
    """The held-out pairs of one direction: their hashes, and each side's texts by twin key."""

    hashes: list[int] = field(default_factory=list)
    sides: tuple[dict[int, str], dict[int, str]] = field(default_factory=lambda: ({}, {}))

    def add(self, pair: Pair) -> None:
        self.hashes.append(pair_hash(pair))
        for texts, text in zip(self.sides, pair, strict=True):
            texts.setdefault(twin_key(text), text)

    def has(self, signatures: Signatures) -> NDArray[np.bool_]:
        return np.isin(signatures.hashes, np.array(self.hashes, np.uint64))

    def has_twin_of(self, signatures: Signatures) -> NDArray[np.bool_]:
        sources, targets = (
            np.isin(keys, np.fromiter(texts, np.int64))
            for keys, texts in zip(signatures.twin_keys.T, self.sides, strict=True)
        )
        return sources | targets


class Reserved:
    """The validation and test pairs of a plan so far, by the order of their columns."""

    def __init__(self) -> None:
        self.texts: dict[Direction, ReservedText] = defaultdict(ReservedText)

    def add(self, direction: Direction, pairs: Iterable[Pair]) -> None:
        for first, second in pairs:
            self.texts[direction].add((first, second))
            self.texts[direction.reverse].add((second, first))


def pair_hash(pair: Pair) -> int:
    return int.from_bytes(hashlib.blake2b("\t".join(pair).encode(), digest_size=8).digest())
