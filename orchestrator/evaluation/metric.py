"""What a metric is, and the paired bootstrap that works with any of them.

A metric gives each sentence a row of numbers that can be added up, and turns a sum of rows into a
score from 0 to 100, where more is better. Scores of a corpus, of one sentence and of bootstrap
samples all follow from that. To add one, subclass `Metric` and list it in `registry.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000

Numbers = NDArray[np.float64]


@dataclass
class Metric(ABC):
    """Scores translations of one text."""

    title: ClassVar[str]  # as people write its name

    references: Sequence[str]
    language: str  # of the references
    sources: Sequence[str] = ()  # for a metric that reads them

    @classmethod  # noqa: B027
    def require_installed(cls) -> None:
        """Raise `InputError` if it cannot run here. This is called before any long work."""

    @property
    @abstractmethod
    def signature(self) -> str:
        """All the settings that two scores must share to be comparable."""

    @abstractmethod
    def rows(self, outputs: Sequence[str]) -> Numbers:
        """The statistics of each output."""

    @abstractmethod
    def score_of(self, sums: Numbers) -> float:
        """The score of the sentences whose rows add up to `sums`."""

    def measure(self, outputs: Sequence[str]) -> "SentenceStats":
        return SentenceStats(self, self.rows(outputs))


@dataclass(frozen=True, eq=False)
class SentenceStats:
    """A metric's statistics for each sentence of one system's output."""

    metric: Metric
    rows: Numbers

    def score(self) -> float:
        return self.metric.score_of(self.rows.sum(0))

    def by_sentence(self) -> Numbers:
        return np.array([self.metric.score_of(row) for row in self.rows])

    @cached_property
    def resampled(self) -> Numbers:
        """The scores of bootstrap samples, which are the same for all systems on the same text."""
        size, chance = len(self.rows), np.random.default_rng(0)
        draws = (chance.multinomial(size, np.full(size, 1 / size)) for _ in range(RESAMPLES))
        return np.array([self.metric.score_of(counts @ self.rows) for counts in draws])


def chance_of_no_lead(first: Sequence[SentenceStats], second: Sequence[SentenceStats]) -> float:
    """The share of paired samples in which `first` is not ahead, on average over directions."""
    return _share(_leads(first, second) <= 0)


def paired_p(first: Sequence[SentenceStats], second: Sequence[SentenceStats]) -> float:
    """The two-sided p-value of a paired bootstrap."""
    leads = _leads(first, second)
    return min(1.0, 2 * min(_share(leads <= 0), _share(leads >= 0)))


def upper_bound_of_lead(first: SentenceStats, second: SentenceStats) -> float:
    """The lead of `first` that the true one exceeds in one case of ten, by a paired bootstrap."""
    return float(np.quantile(_leads([first], [second]), 0.9))


def _leads(first: Sequence[SentenceStats], second: Sequence[SentenceStats]) -> Numbers:
    pairs = zip(first, second, strict=True)
    return np.asarray(sum(a.resampled - b.resampled for a, b in pairs))


def _share(samples: NDArray[np.bool_]) -> float:
    """The observed text counts as one more sample, so that a p-value is never 0."""
    return (int(samples.sum()) + 1) / (RESAMPLES + 1)
