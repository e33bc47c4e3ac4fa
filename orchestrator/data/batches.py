"""Batches of about equal token count: random sentences, packed several to a row.

Sorting sentences by length would also avoid padding, but a batch of one length gives a much
noisier gradient, and ever-changing shapes make the CPU's matrix library recompile its kernels.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from orchestrator.data.tokens import Bitext
from orchestrator.data.vocabulary import Vocabulary

_ROW_WIDTH = 64  # or the multiple of it that the batch's longest sentence needs
_WIDTH_STEP = 8
_VALIDATION_BATCHES = 20

NOTHING = -1  # a label or a language where there is nothing to predict


class Example(NamedTuple):
    """The encoder's and the decoder's input, and for each of the latter's tokens the next one."""

    source: list[int]
    target: list[int]
    labels: list[int]
    language: int  # the target's place in the vocabulary


@dataclass(frozen=True)
class Side:
    """Packed rows: for each token its id, its sentence's number in the row, and its position."""

    ids: Tensor
    sentences: Tensor  # -1 for padding
    positions: Tensor

    @classmethod
    def of(cls, rows: Sequence[Sequence[list[int]]], width: int) -> "Side":
        tokens = _lay_out(rows, width, 0)
        numbers = [[[n] * len(sentence) for n, sentence in enumerate(row)] for row in rows]
        positions = [[range(len(sentence)) for sentence in row] for row in rows]
        return cls(tokens, _lay_out(numbers, width, -1), _lay_out(positions, width, 0))

    def to(self, device: torch.device) -> "Side":
        return Side(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True)
class Batch:
    """`labels` and `languages` give, for each target position, the next token and its language."""

    source: Side
    target: Side
    labels: Tensor
    languages: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(getattr(self, field.name).to(device) for field in fields(self)))


def sampling_shares(bitexts: Sequence[Bitext], temperature: float) -> NDArray[np.float64]:
    """How often to draw from each bitext: a direction of n pairs in proportion to n^(1/T)."""
    sizes = np.array([len(bitext) for bitext in bitexts], np.float64)
    totals = np.array([sum(len(b) for b in bitexts if b.direction == a.direction) for a in bitexts])
    weights = (totals / totals.max()) ** (1 / temperature) * sizes / totals
    return np.asarray(weights / weights.sum())


def training_batches(
    bitexts: Sequence[Bitext], vocabulary: Vocabulary, tokens: int, temperature: float, seed: int
) -> Iterator[Batch]:
    """An endless stream in which no pair comes again before its bitext is used up."""
    random = np.random.default_rng(seed)
    shares = sampling_shares(bitexts, temperature)
    streams = [_examples(b, _epochs(len(b), random), vocabulary) for b in bitexts]

    def draw() -> Iterator[Example]:
        while True:
            for choice in random.choice(len(bitexts), 1024, p=shares):
                yield next(streams[choice])

    return _batches(draw(), tokens)


def validation_batches(
    bitexts: Sequence[Bitext], vocabulary: Vocabulary, tokens: int
) -> list[Batch]:
    """Every pair once, or an even sample where that would be over `_VALIDATION_BATCHES`."""
    total = sum(len(bitext.targets.ids) for bitext in bitexts)
    stride = total // (_VALIDATION_BATCHES * tokens) + 1
    streams = (_examples(b, range(0, len(b), stride), vocabulary) for b in bitexts)
    return list(_batches(itertools.chain(*streams), tokens))


def pack(examples: Sequence[Example]) -> Batch:
    """First fit, longest first, with a sentence's two sides in rows of the same number."""
    source_width, width = _widths(examples)
    rows: list[list[Example]] = [[] for _ in examples]
    room = np.tile([source_width, width], (len(examples), 1))
    for example in sorted(examples, key=lambda e: -len(e.source) - len(e.target)):
        need = (len(example.source), len(example.target))
        row = (room >= need).all(axis=1).argmax()
        rows[row].append(example)
        room[row] -= need
    rows = [row for row in rows if row]
    return Batch(
        source=Side.of([[e.source for e in row] for row in rows], source_width),
        target=Side.of([[e.target for e in row] for row in rows], width),
        labels=_lay_out([[e.labels for e in row] for row in rows], width, NOTHING),
        languages=_lay_out(
            [[[e.language] * len(e.labels) for e in row] for row in rows], width, NOTHING
        ),
    )


def _widths(examples: Sequence[Example]) -> list[int]:
    """The side with fewer tokens gets narrower rows, or it would be mostly padding."""
    lengths = np.array([(len(example.source), len(example.target)) for example in examples])
    widest = -(-lengths.max() // _ROW_WIDTH) * _ROW_WIDTH
    needed = np.maximum(widest * lengths.sum(0) / lengths.sum(0).max(), lengths.max(0))
    return [math.ceil(width / _WIDTH_STEP) * _WIDTH_STEP for width in needed]


def _epochs(size: int, random: np.random.Generator) -> Iterator[int]:
    while True:
        yield from random.permutation(size)


def _examples(bitext: Bitext, order: Iterable[int], vocabulary: Vocabulary) -> Iterator[Example]:
    frame = vocabulary.frame(bitext.direction)
    language = list(vocabulary.languages).index(bitext.direction.target)
    given = [NOTHING] * (len(frame.start) - 1)
    for index in order:
        target = bitext.targets[index]
        yield Example(
            source=frame.around(bitext.sources[index]),
            target=[*frame.start, *target],
            labels=[*given, *target, vocabulary.framing.end],
            language=language,
        )


def _batches(examples: Iterable[Example], tokens: int) -> Iterator[Batch]:
    """Batches that end with the sentence that brings them to `tokens` target tokens."""
    group: list[Example] = []
    count = 0
    for example in examples:
        group.append(example)
        count += len(example.target)
        if count >= tokens:
            yield pack(group)
            group, count = [], 0
    if group:
        yield pack(group)


def _lay_out(rows: Sequence[Sequence[Iterable[int]]], width: int, padding: int) -> Tensor:
    grid = np.full((len(rows), width), padding, np.int64)
    for line, row in zip(grid, rows, strict=True):
        values = [value for sentence in row for value in sentence]
        line[: len(values)] = values
    return torch.from_numpy(grid)
