"""Batches of about equal token count: random sentences, packed several to a row.

Sorting sentences by length would also avoid padding, but a batch of one length gives a much
noisier gradient, and ever-changing shapes make the CPU's matrix library recompile its kernels.
"""

import itertools
import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from orchestrator.batches.tokens import SOFT_LABEL, SoftLabels
from orchestrator.languages import Direction

_ROW_WIDTH = 64  # tokens in a row; a multiple of this if the longest sentence needs more
_WIDTH_STEP = 8
_PACKED_TOGETHER = 256  # sentences that may share rows, so that packing takes linear time

SHARED_KEY = -1  # the dropout key of a token that belongs to no one pair
IGNORED = -1  # the label, and the language, of a position that the loss skips

Numbers = NDArray[np.int64]


class Example(NamedTuple):
    """One sentence pair: the encoder's input, the decoder's input, and the tokens to predict."""

    source: list[int]
    target: list[int]
    labels: list[int]
    language: int  # the target language's index in the vocabulary
    shared: int = 0  # how many first tokens of `source` its whole direction has in common
    soft_labels: SoftLabels | None = None  # for the last of `labels`
    first_label: int = 0  # how many labels the batch's examples before it have

    @property
    def label_numbers(self) -> list[int]:
        return list(range(self.first_label, self.first_label + len(self.labels)))


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device without waiting for it, which only pinned memory allows."""
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


@dataclass(frozen=True)
class Side:
    """Packed rows: for each token its id, its sentence's number, and its position in that."""

    ids: Tensor
    sentences: Tensor  # -1 for padding
    positions: Tensor
    keys: Tensor  # for dropout: a token has the same one wherever its pair is packed

    def to(self, device: torch.device) -> "Side":
        """`keys` stay on the host."""
        parts = ("ids", "sentences", "positions")
        return replace(self, **{part: upload(getattr(self, part), device) for part in parts})


@dataclass(frozen=True)
class Sequences:
    """Which tokens of a causal model's one row attend to which, by their places in that row."""

    queries: Tensor  # [sequence, n]: the tokens of a shared prompt, or the own ones of a pair
    keys: Tensor  # [sequence, position]: those, with a pair's prompt in front
    places: Tensor  # for each token of the row, its place in the flattened `queries`

    def to(self, device: torch.device) -> "Sequences":
        return Sequences(*(upload(part, device) for part in vars(self).values()))


@dataclass(frozen=True)
class Batch:
    """`labels` and `languages` give, for each target position, the next token and its language."""

    source: Side | Sequences  # a causal model has its sources in `target`, with the translations
    target: Side
    labels: Tensor
    languages: Tensor
    direction: Direction | None  # set for a modular model, whose batches have one direction
    label_numbers: Tensor  # for each position, its label's place among those of the examples given
    soft_labels: SoftLabels | None  # by that number; all zero for an example that has none

    @property
    def sides(self) -> dict[str, Side]:
        """The input of each stack."""
        encoder = {"encoder": self.source} if isinstance(self.source, Side) else {}
        return encoder | {"decoder": self.target}

    def without_labels(self) -> "Batch":
        return replace(self, labels=torch.full_like(self.labels, IGNORED))


def pack(examples: Sequence[Example], direction: Direction | None = None) -> Batch:
    """A source and its target get the same row index."""
    widths, soft_labels, examples = _widths(examples), _soft_labels(examples), _numbered(examples)
    rows = [
        row
        for first in range(0, len(examples), _PACKED_TOGETHER)
        for row in _first_fit(examples[first : first + _PACKED_TOGETHER], widths)
    ]
    examples = list(itertools.chain(*rows))
    hashes = np.array([zlib.crc32(np.array(e.source + e.target).data) for e in examples])
    source = _RowLayout([[len(e.source) for e in row] for row in rows], widths[0])
    target = _RowLayout([[len(e.target) for e in row] for row in rows], widths[1])
    return Batch(
        source=source.side((e.source for e in examples), hashes),
        target=target.side((e.target for e in examples), hashes),
        labels=target.grid(_joined(e.labels for e in examples), IGNORED),
        languages=target.grid(np.array([e.language for e in examples])[target.sentences], IGNORED),
        direction=direction,
        label_numbers=target.grid(_joined(e.label_numbers for e in examples), IGNORED),
        soft_labels=soft_labels,
    )


def pack_in_one_row(examples: Sequence[Example]) -> Batch:
    """For a causal model: each shared start of a prompt once, and then the rest of every pair."""
    prompts = list(dict.fromkeys(tuple(e.source[: e.shared]) for e in examples))
    parts = [*map(list, prompts), *(e.source[e.shared :] + e.target for e in examples)]
    lengths = [len(part) for part in parts]
    layout = _RowLayout([lengths], math.ceil(sum(lengths) / _WIDTH_STEP) * _WIDTH_STEP)
    queries = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
    seen = queries[: len(prompts)] + [
        np.concatenate([queries[prompts.index(tuple(e.source[: e.shared]))], places])
        for e, places in zip(examples, queries[len(prompts) :], strict=True)
    ]
    positions = np.concatenate(
        [np.arange(len(s) - len(o), len(s)) for o, s in zip(queries, seen, strict=True)]
    )
    hashes = np.array([zlib.crc32(np.array(part).data) for part in parts])[layout.sentences]
    keys = np.where(layout.sentences < len(prompts), SHARED_KEY, positions << 32 | hashes)
    places = layout.sentences * max(lengths) + _joined(list(range(n)) for n in lengths)

    def of_targets(values: Iterable[list[int]]) -> Tensor:
        """Prompts and sources are not predicted."""
        ends = zip(parts, itertools.chain([[]] * len(prompts), values), strict=True)
        return layout.grid(_joined([IGNORED] * (len(p) - len(v)) + v for p, v in ends), IGNORED)

    row = (_joined(parts), 0), (layout.sentences, -1), (positions, 0), (keys, 0)
    return Batch(
        source=Sequences(_padded(queries), _padded(seen), layout.grid(places, 0)[0]),
        target=Side(*itertools.starmap(layout.grid, row)),
        labels=of_targets(e.labels for e in examples),
        languages=of_targets([e.language] * len(e.labels) for e in examples),
        direction=None,
        label_numbers=of_targets(e.label_numbers for e in _numbered(examples)),
        soft_labels=_soft_labels(examples),
    )


def _numbered(examples: Sequence[Example]) -> list[Example]:
    firsts = itertools.accumulate((len(e.labels) for e in examples), initial=0)
    return [e._replace(first_label=first) for e, first in zip(examples, firsts, strict=False)]


def _soft_labels(examples: Sequence[Example]) -> SoftLabels | None:
    if all(example.soft_labels is None for example in examples):
        return None
    ends = np.cumsum([len(example.labels) for example in examples])
    joined = np.zeros(ends[-1], SOFT_LABEL)
    for example, end in zip(examples, ends, strict=True):
        if example.soft_labels is not None:
            joined[end - len(example.soft_labels) : end] = example.soft_labels
    return joined


def _padded(rows: Sequence[Numbers]) -> Tensor:
    return pad_sequence(list(map(torch.from_numpy, rows)), batch_first=True)


def _widths(examples: Sequence[Example]) -> list[int]:
    """The side with fewer tokens gets narrower rows, or it would be mostly padding."""
    lengths = np.array([(len(example.source), len(example.target)) for example in examples])
    widest = -(-lengths.max() // _ROW_WIDTH) * _ROW_WIDTH
    needed = np.maximum(widest * lengths.sum(0) / lengths.sum(0).max(), lengths.max(0))
    return [math.ceil(width / _WIDTH_STEP) * _WIDTH_STEP for width in needed]


def _first_fit(examples: Sequence[Example], widths: Sequence[int]) -> list[list[Example]]:
    """Each example, the longest first, goes into the first row that has room on both sides."""
    rows: list[list[Example]] = [[] for _ in examples]
    source_room, target_room = (np.full(len(examples), width) for width in widths)
    for example in sorted(examples, key=lambda e: -len(e.source) - len(e.target)):
        row = ((source_room >= len(example.source)) & (target_room >= len(example.target))).argmax()
        rows[row].append(example)
        source_room[row] -= len(example.source)
        target_room[row] -= len(example.target)
    return [row for row in rows if row]


class _RowLayout:
    """Where the tokens of one side go, given the lengths of the sentences in each row."""

    def __init__(self, rows: Sequence[list[int]], width: int) -> None:
        lengths = _joined(rows)
        self.sentences = np.repeat(np.arange(len(lengths)), lengths)
        self._positions = np.arange(lengths.sum()) - (lengths.cumsum() - lengths)[self.sentences]
        self._is_token = np.arange(width) < np.array([[sum(row)] for row in rows])

    def grid(self, values: Numbers, padding: int) -> Tensor:
        """`values` has one for each token, row after row."""
        grid = np.full(self._is_token.shape, padding, np.int64)
        grid[self._is_token] = values
        return torch.from_numpy(grid)

    def side(self, sentences: Iterable[list[int]], hashes: Numbers) -> Side:
        return Side(
            ids=self.grid(_joined(sentences), 0),
            sentences=self.grid(self.sentences, -1),
            positions=self.grid(self._positions, 0),
            keys=self.grid(self._positions << 32 | hashes[self.sentences], 0),
        )


def _joined(lists: Iterable[list[int]]) -> Numbers:
    return np.fromiter(itertools.chain.from_iterable(lists), np.int64)
