"""The rules that drop a sentence pair, and the counts of what they dropped."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from orchestrator.corpora.readers import unreviewed_mark
from orchestrator.corpora.readers.keys import KeyAsSource, has_key
from orchestrator.corpora.readers.verses import MergedVerse
from orchestrator.languages import Pair
from orchestrator.progress import Progress, Watcher

T = TypeVar("T")

MAX_CHARACTERS = 1000
MAX_RATIO = 9  # of the sides' lengths in UTF-8 bytes, which evens out most scripts
_REPORT_EVERY = 200_000  # pairs or lines


class PairVerdict(IntEnum):
    """What becomes of a pair. The names are shown to users, and are in the data stage's key."""

    KEPT = 0
    EMPTY = 1
    TOO_LONG = 2
    LENGTH_RATIO = 3
    IDENTICAL_SIDES = 4
    DUPLICATE = 5
    IN_VALID_OR_TEST = 6
    HELD_OUT = 7
    TWIN_OF_HELD_OUT = 8
    OTHER_PART = 9
    OVER_MAX_PAIRS = 10
    UNREVIEWED = 11
    MERGED_VERSE = 12
    KEY_AS_SOURCE = 13
    MISALIGNED = 14
    WRONG_LANGUAGE = 15


@dataclass(frozen=True)
class CleaningStats:
    """What cleaning did to one split."""

    read: int
    dropped: dict[str, int]  # by reason

    @staticmethod
    def of(verdicts: Iterable[int]) -> "CleaningStats":
        counts = Counter(verdicts)
        dropped = {
            PairVerdict(v).name.lower(): counts[v] for v in sorted(counts) if v != PairVerdict.KEPT
        }
        return CleaningStats(counts.total(), dropped)

    @property
    def kept(self) -> int:
        return self.read - sum(self.dropped.values())

    @property
    def reasons(self) -> str:
        """Why nothing was kept, for a message: `3 empty, 1 duplicate`."""
        return ", ".join(f"{n} {reason}" for reason, n in self.dropped.items()) or "no lines"


@dataclass(frozen=True)
class HeldOutStats(CleaningStats):
    """The stats of validation text that is taken from `train`.

    Stats are part of the data stage's key, and counts alone do not tell which pairs were taken.
    """

    digest: str


def judge(pair: Pair, split: str) -> PairVerdict:
    """The verdict on a pair that needs no other text.

    Test text keeps all that can be scored, so that scores agree with other tools'. Validation text
    also loses pairs with identical sides, on which copying is perfect.
    """
    if not all(pair):
        if isinstance(pair[0], MergedVerse):
            return PairVerdict.MERGED_VERSE
        if any(isinstance(side, KeyAsSource) for side in pair):
            return PairVerdict.KEY_AS_SOURCE
        return PairVerdict.UNREVIEWED if unreviewed_mark(pair) else PairVerdict.EMPTY
    if max(map(len, pair)) > MAX_CHARACTERS:
        return PairVerdict.TOO_LONG
    if split != "test" and has_key(pair):
        return PairVerdict.KEY_AS_SOURCE
    if split == "valid" and pair[0] == pair[1]:
        return PairVerdict.IDENTICAL_SIDES
    shorter, longer = sorted(len(side.encode()) for side in pair)
    is_lopsided = split == "train" and longer > MAX_RATIO * shorter
    return PairVerdict.LENGTH_RATIO if is_lopsided else PairVerdict.KEPT


def repeats(hashes: NDArray[Any]) -> NDArray[np.bool_]:
    """True at each hash that came before."""
    is_repeat = np.ones(len(hashes), bool)
    is_repeat[np.unique(hashes, return_index=True)[1]] = False
    return is_repeat


def with_progress(items: Iterable[T], task: str, unit: str, watch: Watcher) -> Iterator[T]:
    """Pass the items on, and tell `watch` how many were read if they are many."""
    count = 0
    for count, item in enumerate(items, start=1):
        if count % _REPORT_EVERY == 0:
            watch(Progress(task, count, note=f"{count:,} {unit}"))
        yield item
    if count >= _REPORT_EVERY:
        watch(Progress(task, count, note=f"{count:,} {unit}", finished=True))
