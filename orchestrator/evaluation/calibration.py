"""Fitting a direction's confidence to the chrF of its validation sentences."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orchestrator.evaluation.metric import Numbers
from orchestrator.store.records import Calibration
from orchestrator.text.confidence import DEFAULT_WEIGHTS, GIVEN, Evidence

MIN_SENTENCES = 30  # of an origin, for its confidence to count as calibrated

_FOLDS = 5
_PULL = 30  # towards the default weights, as strong as so many sentences
_SIGNALS = [name for name in DEFAULT_WEIGHTS if name != GIVEN]
_DEFAULTS = np.array([DEFAULT_WEIGHTS[name] for name in _SIGNALS])
_LEVELS = [name in ("model", "adapted") for name in _SIGNALS]  # the intercepts, which move freely


class Scored(NamedTuple):
    """A translated sentence."""

    evidence: Evidence
    chrf: float  # from 0 to 1


def calibrate(alone: Sequence[Scored], served: Sequence[Scored]) -> Calibration | None:
    """From the validation sentences, by the model `alone` and as `served`.

    Both teach the weights. How well they hold is measured as served, on each fifth of the
    sentences with weights from the other four.
    """
    if len(served) < MIN_SENTENCES:
        return None
    helped = [(line, sample) for line, sample in enumerate(served) if sample.evidence.match]
    by_line = [*enumerate(alone), *helped]  # both translations of a line fall into one fold

    def fitted(without_fold: int | None) -> dict[str, float]:
        return _fit([sample for line, sample in by_line if line % _FOLDS != without_fold])

    by_fold = list(map(fitted, range(_FOLDS)))
    estimated = np.array(
        [e.confidence(by_fold[line % _FOLDS]) for line, (e, _) in enumerate(served)]
    )
    true = np.array([chrf for _, chrf in served])
    origins = Counter(evidence.origin for _, (evidence, _) in by_line)
    return Calibration(
        weights=fitted(None),
        origins=[origin for origin, count in origins.items() if count >= MIN_SENTENCES],
        sentences=len(served),
        spearman=spearman(estimated, true),
        mean_error=100 * float(np.abs(estimated - true).mean()),
        caught=caught_percent(estimated, true),
    )


def _fit(samples: Sequence[Scored]) -> dict[str, float]:
    """Ridge regression towards the default weights, so that little text changes them little."""
    signals = np.array([[e.signals.get(name, 0) for name in _SIGNALS] for e, _ in samples])
    to_explain = np.array([chrf - e.signals.get(GIVEN, 0) for e, chrf in samples])
    penalty = np.diag(np.where(_LEVELS, 0, _PULL * signals.var(0)) + 1e-3)
    residuals = to_explain - signals @ _DEFAULTS
    change = np.linalg.solve(signals.T @ signals + penalty, signals.T @ residuals)
    return {GIVEN: 1.0} | dict(zip(_SIGNALS, (_DEFAULTS + change).round(4).tolist(), strict=True))


def spearman(estimated: Numbers, true: Numbers) -> float | None:
    from scipy.stats import spearmanr  # slow to import

    return float(spearmanr(estimated, true)[0]) if np.ptp(estimated) and np.ptp(true) else None


def caught_percent(estimated: Numbers, true: Numbers) -> float:
    """How much of the worst tenth a reviewer meets in the least sure fifth."""
    worst, least_sure = true.argsort()[: len(true) // 10], estimated.argsort()[: len(true) // 5]
    return 100 * float(np.isin(worst, least_sure).mean())
