"""Tokenised training text on disk, memory-mapped so that its size does not matter."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.readers import Pair
from orchestrator.data.vocabulary import Vocabulary
from orchestrator.languages import Direction


class Sentences:
    """Sequences of token ids, stored end to end."""

    def __init__(self, ids: NDArray[np.int32], lengths: NDArray[np.int32]) -> None:
        self.ids = ids
        self.lengths = lengths
        self._ends = np.cumsum(lengths, dtype=np.int64)

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]]) -> "Sentences":
        ids = np.array([token for sentence in sentences for token in sentence], np.int32)
        return cls(ids, np.array([len(sentence) for sentence in sentences], np.int32))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> list[int]:
        end = self._ends[index]
        return list(self.ids[end - self.lengths[index] : end].tolist())


@dataclass(frozen=True)
class Bitext:
    """Tokenised sentence pairs in one direction."""

    direction: Direction
    sources: Sentences
    targets: Sentences

    @classmethod
    def of(cls, direction: Direction, pairs: Sequence[Pair], vocabulary: Vocabulary) -> "Bitext":
        sides = [
            Sentences.of([vocabulary[code].tokenizer.encode(pair[side]) for pair in pairs])
            for side, code in enumerate(direction)
        ]
        return cls(direction, *sides)

    def __len__(self) -> int:
        return len(self.sources)

    def reversed(self) -> "Bitext":
        return Bitext(self.direction.reverse, self.targets, self.sources)


def write_tokens(
    folder: Path, pair: Direction, text: Iterable[Pair], vocabulary: Vocabulary
) -> dict[str, set[int]]:
    """Tokenise a corpus into a new folder, and return the ids that each language used."""
    used: dict[str, set[int]] = {code: set() for code in pair}
    lengths = {code: array("i") for code in pair}
    folder.mkdir(parents=True)
    with (
        (folder / f"{pair.source}.ids").open("wb") as first,
        (folder / f"{pair.target}.ids").open("wb") as second,
    ):
        for sides in text:
            for code, side, file in zip(pair, sides, (first, second), strict=True):
                ids = vocabulary[code].tokenizer.encode(side)
                array("i", ids).tofile(file)
                lengths[code].append(len(ids))
                used[code].update(ids)
    for code in pair:
        (folder / f"{code}.lengths").write_bytes(lengths[code])
    return used


def read_tokens(folder: Path, pair: Direction) -> Bitext:
    sides = [
        Sentences(
            np.asarray(np.memmap(folder / f"{code}.ids", np.int32, mode="r")),
            np.fromfile(folder / f"{code}.lengths", np.int32),
        )
        for code in pair
    ]
    return Bitext(pair, *sides)
