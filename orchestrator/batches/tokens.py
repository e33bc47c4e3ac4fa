"""Tokenised training text on disk, memory-mapped so that its size does not matter."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from orchestrator.formats.lines import normalize
from orchestrator.languages import Direction, Pair
from orchestrator.vocabulary.alignment import Side
from orchestrator.vocabulary.punctuation import punctuation_normalizer
from orchestrator.vocabulary.tokenizer import Tokenizer
from orchestrator.vocabulary.vocabulary import Vocabulary

_CHUNK_PAIRS = 10_000

# A soft label: a teacher's likeliest tokens at one place of a target, and their probabilities.
SOFT_TOKENS = 16
SOFT_LABEL = np.dtype([("ids", np.int32, SOFT_TOKENS), ("shares", np.float32, SOFT_TOKENS)])
SoftLabels = NDArray[np.void]


class Sentences(Side):
    """Sequences of token ids, stored end to end."""

    def __init__(self, ids: NDArray[np.int32], lengths: NDArray[np.int32]) -> None:
        super().__init__(ids, lengths)
        self._ends = np.cumsum(lengths, dtype=np.int64)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> list[int]:
        end = self._ends[index]
        return list(self.ids[end - self.lengths[index] : end].tolist())

    def labels_of(self, index: int) -> slice:
        """A sentence's part of an array that has an item for each token and for each end."""
        end = self._ends[index] + index + 1
        return slice(end - self.lengths[index] - 1, end)

    def take(self, rows: Iterable[int]) -> "Sentences":
        return Sentences.of([self[row] for row in rows])

    def append_to(self, stem: Path) -> None:
        for kind, values in (("ids", self.ids), ("lengths", self.lengths)):
            with Path(f"{stem}.{kind}").open("ab") as file:
                values.tofile(file)

    @classmethod
    def read(cls, stem: Path) -> "Sentences":
        ids = np.asarray(np.memmap(f"{stem}.ids", np.int32, mode="r"))
        return cls(ids, np.fromfile(f"{stem}.lengths", np.int32))

    def presence(self, size: int) -> sparse.csr_array:
        """A 0/1 matrix of sentences by the ids below `size`."""
        ones, starts = np.ones(len(self.ids), np.float32), np.concatenate([[0], self._ends])
        matrix = sparse.csr_array((ones, self.ids, starts), shape=(len(self), size), copy=True)
        matrix.sum_duplicates()
        return matrix.sign()

    def counts(self, size: int) -> NDArray[np.int64]:
        """How often each id below `size` occurs."""
        parts = np.array_split(self.ids, len(self.ids) // 2**22 + 1)
        return np.asarray(sum(np.bincount(part, minlength=size) for part in parts))


@dataclass(frozen=True)
class Bitext:
    """Tokenised sentence pairs in one direction."""

    direction: Direction
    sources: Sentences
    targets: Sentences
    weight: float = 1.0  # what each pair counts for in sampling
    soft_labels: SoftLabels | None = None  # if any, they are learned instead of the targets' tokens

    @classmethod
    def of(cls, direction: Direction, pairs: Sequence[Pair], vocabulary: Vocabulary) -> "Bitext":
        """Sentences are cut at the model's last position."""
        room = _room(vocabulary, [direction])
        sources, targets = (
            Sentences.of([ids[:room] for ids in side])
            for side in _encoded(direction, pairs, vocabulary)
        )
        return cls(direction, sources, targets)

    @classmethod
    def of_fitting(
        cls, direction: Direction, pairs: Sequence[Pair], vocabulary: Vocabulary, tag: Sequence[int]
    ) -> "Bitext":
        """With `tag` before each source, and without the pairs that are too long for the model."""
        sources, targets = _encoded(direction, pairs, vocabulary)
        tagged = cls(direction, Sentences.of([[*tag, *s] for s in sources]), Sentences.of(targets))
        longer = np.maximum(tagged.sources.lengths, tagged.targets.lengths)
        return tagged.take(np.flatnonzero(longer <= _room(vocabulary, [direction])).tolist())

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def size(self) -> float:
        """The number of pairs that it counts as in sampling."""
        return len(self) * self.weight

    @property
    def labels(self) -> int:
        """The number of tokens to predict: the targets', and an end marker for each."""
        return len(self.targets.ids) + len(self)

    def spread(self, count: int) -> list[int]:
        """Up to `count` evenly spaced rows."""
        count = min(count, len(self))
        return [n * len(self) // count for n in range(count)]

    def take(self, rows: Sequence[int]) -> "Bitext":
        soft = self.soft_labels
        if soft is not None:
            soft = np.concatenate([soft[:0], *(soft[self.targets.labels_of(row)] for row in rows)])
        sides = self.sources.take(rows), self.targets.take(rows)
        return Bitext(self.direction, *sides, soft_labels=soft)

    def text(self, code: str, rows: Iterable[int], vocabulary: Vocabulary) -> Iterator[str]:
        """The sentences of one of the two languages, with stand-ins where training has them."""
        if code == self.direction.source:
            side, tokenizer = self.sources, vocabulary.source_tokenizer(code)
        else:
            side, tokenizer = self.targets, vocabulary.target_tokenizer(code)
        return (tokenizer.decode(side[row]) for row in rows)

    def append_to(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.sources.append_to(folder / "sources")
        self.targets.append_to(folder / "targets")
        if self.soft_labels is not None:
            with (folder / "soft_labels").open("ab") as file:
                self.soft_labels.tofile(file)

    @classmethod
    def read(cls, folder: Path, direction: Direction, weight: float) -> "Bitext":
        sides = Sentences.read(folder / "sources"), Sentences.read(folder / "targets")
        file = folder / "soft_labels"
        soft_labels = np.memmap(file, SOFT_LABEL, mode="r") if file.exists() else None
        return cls(direction, *sides, weight, soft_labels)


def write_tokens(
    folder: Path,
    pair: Direction,
    directions: Sequence[Direction],
    text: Iterable[Pair],
    vocabulary: Vocabulary,
) -> int:
    """Tokenise a corpus into a new folder, and return how many pairs fitted the model."""
    streams = list(
        dict.fromkeys(s for direction in directions for s in _streams(pair, direction, vocabulary))
    )
    room, remaining, written = _room(vocabulary, directions), iter(text), 0
    folder.mkdir(parents=True)
    while chunk := list(itertools.islice(remaining, _CHUNK_PAIRS)):
        columns = list(zip(*chunk, strict=True))
        encoded = [stream.encode(columns[stream.column]) for stream in streams]
        fits = [max(map(len, sides)) <= room for sides in zip(*encoded, strict=True)]
        written += sum(fits)
        for stream, sentences in zip(streams, encoded, strict=True):
            Sentences.of(list(itertools.compress(sentences, fits))).append_to(stream.stem(folder))
    return written


def read_tokens(
    folder: Path, pair: Direction, direction: Direction, vocabulary: Vocabulary
) -> Bitext:
    streams = _streams(pair, direction, vocabulary)
    sources, targets = (Sentences.read(stream.stem(folder)) for stream in streams)
    return Bitext(direction, sources, targets)


class _Stream(NamedTuple):
    """One column of a corpus under one tokenizer. Both directions usually share their two."""

    column: int
    tokenizer: Tokenizer
    normalize_punctuation: Callable[[str], str]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer.encode_all(list(map(self.normalize_punctuation, texts)))

    def stem(self, folder: Path) -> Path:
        return folder / f"{self.column}-{self.tokenizer.name}"


def _encoded(
    direction: Direction, pairs: Sequence[Pair], vocabulary: Vocabulary
) -> list[list[list[int]]]:
    """The ids of the sources, and those of the targets."""
    return [
        stream.encode([normalize(pair[stream.column]) for pair in pairs])
        for stream in _streams(direction, direction, vocabulary)
    ]


def _streams(pair: Direction, direction: Direction, vocabulary: Vocabulary) -> list[_Stream]:
    """A target is normalised as a source would be if it has the same tokenizer, as in NLLB."""
    tokenizers = (
        vocabulary.source_tokenizer(direction.source),
        vocabulary.target_tokenizer(direction.target),
    )
    return [
        _Stream(
            pair.index(code),
            tokenizer,
            punctuation_normalizer(vocabulary, code)
            if tokenizer is vocabulary[code].reader
            else str,
        )
        for code, tokenizer in zip(direction, tokenizers, strict=True)
    ]


def _room(vocabulary: Vocabulary, directions: Sequence[Direction]) -> int:
    return min(map(vocabulary.room, directions))
