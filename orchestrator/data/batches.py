"""Batches of about equal token count: random sentences, packed several to a row.

Sorting sentences by length would also avoid padding, but a batch of one length gives a much
noisier gradient, and ever-changing shapes make the CPU's matrix library recompile its kernels.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from orchestrator.data.tokens import Bitext
from orchestrator.data.vocabulary import EOS, PAD, Vocabulary

_ROW_WIDTH = 64  # or the multiple of it that the batch's longest sentence needs
_VALIDATION_BATCHES = 20


class Example(NamedTuple):
    """The encoder's input, and the target from its language's tag to the end marker."""

    source: list[int]
    target: list[int]


@dataclass(frozen=True)
class Side:
    """Packed rows: for each token its id, its sentence's number in the row, and its position."""

    ids: Tensor
    sentences: Tensor  # -1 for padding
    positions: Tensor

    @classmethod
    def of(cls, rows: Sequence[Sequence[list[int]]], width: int) -> "Side":
        tokens = _lay_out(rows, width, PAD)
        numbers = [[[n] * len(sentence) for n, sentence in enumerate(row)] for row in rows]
        positions = [[range(len(sentence)) for sentence in row] for row in rows]
        return cls(tokens, _lay_out(numbers, width, -1), _lay_out(positions, width, 0))

    def to(self, device: torch.device) -> "Side":
        return Side(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True)
class Batch:
    """`labels` and `tags` give, for each target position, the next token and its language."""

    source: Side
    target: Side
    labels: Tensor
    tags: Tensor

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
    streams = [_epochs(len(bitext), random) for bitext in bitexts]

    def draw() -> Iterator[Example]:
        while True:
            for choice in random.choice(len(bitexts), 1024, p=shares):
                yield _example(bitexts[choice], next(streams[choice]), vocabulary)

    return _batches(draw(), tokens)


def validation_batches(
    bitexts: Sequence[Bitext], vocabulary: Vocabulary, tokens: int
) -> list[Batch]:
    """Every pair once, or an even sample where that would be over `_VALIDATION_BATCHES`."""
    total = sum(len(bitext.targets.ids) for bitext in bitexts)
    stride = -(-total // (_VALIDATION_BATCHES * tokens))
    examples = (_example(b, i, vocabulary) for b in bitexts for i in range(0, len(b), stride))
    return list(_batches(examples, tokens))


def pack(examples: Sequence[Example]) -> Batch:
    """First fit, longest first, with a sentence's two sides in rows of the same number."""
    longest = max(max(len(source), len(target) - 1) for source, target in examples)
    width = -(-longest // _ROW_WIDTH) * _ROW_WIDTH
    rows: list[list[Example]] = [[] for _ in examples]
    room = np.full((len(examples), 2), width)
    for example in sorted(examples, key=lambda e: -len(e.source) - len(e.target)):
        need = (len(example.source), len(example.target) - 1)
        row = (room >= need).all(axis=1).argmax()
        rows[row].append(example)
        room[row] -= need
    rows = [row for row in rows if row]
    targets = [[example.target for example in row] for row in rows]
    return Batch(
        source=Side.of([[example.source for example in row] for row in rows], width),
        target=Side.of([[target[:-1] for target in row] for row in targets], width),
        labels=_lay_out([[target[1:] for target in row] for row in targets], width, PAD),
        tags=_lay_out([[t[:1] * (len(t) - 1) for t in row] for row in targets], width, PAD),
    )


def _epochs(size: int, random: np.random.Generator) -> Iterator[int]:
    while True:
        yield from random.permutation(size)


def _example(bitext: Bitext, index: int, vocabulary: Vocabulary) -> Example:
    tag = vocabulary[bitext.direction.target].tag
    source = vocabulary.frame(bitext.direction, bitext.sources[index])
    return Example(source, [tag, *bitext.targets[index], EOS])


def _batches(examples: Iterable[Example], tokens: int) -> Iterator[Batch]:
    """Batches that end with the sentence that brings them to `tokens` target tokens."""
    group: list[Example] = []
    count = 0
    for example in examples:
        group.append(example)
        count += len(example.target) - 1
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
