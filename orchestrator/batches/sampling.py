"""Which sentence pairs go into each step. All workers draw alike, then take a shard."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from orchestrator.batches.packing import IGNORED, Batch, Example, pack, pack_in_one_row
from orchestrator.batches.tokens import Bitext
from orchestrator.languages import Direction
from orchestrator.vocabulary.vocabulary import Vocabulary

_VALIDATION_BATCHES = 20

PairIndex = tuple[int, int]  # the index of a bitext, and of a sentence pair in it


def sampling_shares(bitexts: Sequence[Bitext], temperature: float) -> NDArray[np.float64]:
    """How often to draw from each bitext: a direction of n pairs in proportion to n^(1/T)."""
    sizes = np.array([bitext.size for bitext in bitexts])
    totals = np.array([sum(b.size for b in bitexts if b.direction == a.direction) for a in bitexts])
    weights = (totals / totals.max()) ** (1 / temperature) * sizes / totals
    return np.asarray(weights / weights.sum())


class Sampler:
    """Draws batches. Drawing reads only lengths, so a resumed run can cheaply skip ahead."""

    def __init__(self, bitexts: Sequence[Bitext], vocabulary: Vocabulary) -> None:
        self._bitexts = bitexts
        self._frames = [vocabulary.frame(bitext.direction) for bitext in bitexts]
        self._languages = [list(vocabulary.languages).index(b.direction.target) for b in bitexts]
        self._framing = vocabulary.framing

    @property
    def last_source_row(self) -> int:
        """The highest id in any source, with its frame."""
        framed = zip(self._frames, self._bitexts, strict=True)
        return max(max(f.around([int(b.sources.ids.max(initial=0))])) for f, b in framed)

    def steps(
        self, tokens: int, temperature: float, seed: int, round_robin: bool = False
    ) -> Iterator[list[PairIndex]]:
        """An endless stream of batches. No pair repeats before its bitext's epoch has ended."""
        random = np.random.default_rng(seed)
        shares = sampling_shares(self._bitexts, temperature)
        orders = [_epochs(len(bitext), random) for bitext in self._bitexts]
        choices = _draws(shares, random)
        if round_robin:
            directions = [bitext.direction for bitext in self._bitexts]
            turns = [
                _draws(shares * [other == direction for other in directions], random)
                for direction in dict.fromkeys(directions)
            ]
            choices = map(next, itertools.cycle(turns))
        return self._groups(((choice, next(orders[choice])) for choice in choices), tokens)

    def validation(self, tokens: int) -> list[PairIndex]:
        """Every pair once, or an even sample where that would be over `_VALIDATION_BATCHES`."""
        total = sum(len(bitext.targets.ids) for bitext in self._bitexts)
        stride = total // (_VALIDATION_BATCHES * tokens) + 1
        return [(n, row) for n, b in enumerate(self._bitexts) for row in range(0, len(b), stride)]

    def batches(self, indices: Iterable[PairIndex], tokens: int) -> Iterator[Batch]:
        """Packed micro-batches of about `tokens` target tokens."""
        return map(self.batch, self.split(indices, tokens))

    def split(self, indices: Iterable[PairIndex], tokens: int) -> Iterator[list[PairIndex]]:
        """The pairs of each of those micro-batches."""
        by_direction: dict[Direction | None, list[PairIndex]] = defaultdict(list)
        for index in indices:
            by_direction[self._direction(index)].append(index)
        for group in by_direction.values():
            yield from self._groups(group, tokens)

    def batch(self, indices: Sequence[PairIndex]) -> Batch:
        examples = [self._example(*index) for index in indices]
        if self._framing.is_one_sequence:
            return pack_in_one_row(examples)
        return pack(examples, self._direction(indices[0]))

    def _direction(self, index: PairIndex) -> Direction | None:
        """Where each language has its own network, a batch has only one direction."""
        return self._bitexts[index[0]].direction if self._framing.own_tables else None

    def _groups(self, indices: Iterable[PairIndex], tokens: int) -> Iterator[list[PairIndex]]:
        """Split the pairs into groups, each of which ends on reaching `tokens` target tokens."""
        group, count = list[PairIndex](), 0
        for number, row in indices:
            group.append((number, row))
            count += len(self._frames[number].start) + self._bitexts[number].targets.lengths[row]
            if count >= tokens:
                yield group
                group, count = [], 0
        if group:
            yield group

    def _example(self, number: int, row: int) -> Example:
        bitext, frame = self._bitexts[number], self._frames[number]
        target, soft = bitext.targets[row], bitext.soft_labels
        taught = (IGNORED if token == self._framing.unknown else token for token in target)
        return Example(
            source=frame.around(bitext.sources[row]),
            target=[*frame.start, *target],
            labels=[*[IGNORED] * (len(frame.start) - 1), *taught, self._framing.end],
            language=self._languages[number],
            shared=len(frame.before),
            soft_labels=None if soft is None else soft[bitext.targets.labels_of(row)],
        )


def _draws(weights: NDArray[np.float64], random: np.random.Generator) -> Iterator[int]:
    while True:
        yield from random.choice(len(weights), 1024, p=weights / weights.sum()).tolist()


def _epochs(size: int, random: np.random.Generator) -> Iterator[int]:
    while True:
        yield from random.permutation(size)
