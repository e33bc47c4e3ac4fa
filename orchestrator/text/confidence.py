"""How far a translation can be trusted: an estimate of its chrF, from 0 to 1.

The estimate is a weighted sum of signals that cost next to nothing. Versions store their weights
by the signals' names, so a signal's meaning never changes; a new one gets a new name.
"""

import math
import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from orchestrator.store.records import Calibration
from orchestrator.text.search import Hypothesis

Origin = Literal["memory", "adapted", "model"]  # "adapted": the model, helped by the memory

GIVEN = "given"  # the signal for the share of a text that no model had to write
# Fitted to `t5-small` on German interface strings and captions; `evidence_of` has the signals.
DEFAULT_WEIGHTS = {
    GIVEN: 1.0,
    "model": -0.1,
    "probability": 0.99,
    "pieces": 0.0,  # its usual level depends on the tokenizer
    "copied": -0.24,
    "imbalance": -0.12,
    "warned": -0.14,
    "adapted": -0.05,
    "match": 0.19,
}

_WORD = re.compile(r"[^\W\d]{2,}")


class Evidence(NamedTuple):
    """What is known of a translation without a reference."""

    signals: Mapping[str, float] = {GIVEN: 1.0}
    origin: Origin = "model"
    match: int | None = None  # the percentage of the nearest match, if the memory was used

    def confidence(self, weights: Mapping[str, float]) -> float:
        total = sum(weights.get(name, 0) * value for name, value in self.signals.items())
        return round(min(1.0, max(0.0, total)), 3)

    def estimate(self, calibration: Calibration | None) -> "Estimate":
        confidence = self.confidence(calibration.weights if calibration else DEFAULT_WEIGHTS)
        measured = ["memory", *(calibration.origins if calibration else ())]
        return Estimate(confidence, self.origin, self.match, self.origin in measured)


class Estimate(NamedTuple):
    confidence: float
    origin: Origin
    match: int | None
    is_calibrated: bool  # if not, it ranks translations, but its level is a guess

    def __str__(self) -> str:
        match = f", {self.match}% match" if self.origin == "adapted" else ""
        doubt = "" if self.is_calibrated else " (not calibrated)"
        return f"confidence {self.confidence:.2f}{doubt}, origin {self.origin}{match}"


RECALLED = Evidence(origin="memory", match=100)


def evidence_of(
    source: str, output: str, best: Hypothesis, is_warned: bool, match: int | None
) -> Evidence:
    """For a sentence whose `best` hypothesis spells `output`."""
    given, written = _WORD.findall(source.lower()), _WORD.findall(output.lower())
    signals = {
        "model": 1.0,
        "probability": math.exp(best.score),  # of a typical token
        "pieces": len(best.ids) / (len(output) + 1),  # an invented word is spelled in short ones
        "copied": fmean([word in given for word in written] or [0]),  # and so left untranslated
        "imbalance": abs(math.log((len(written) or 1) / (len(given) or 1))),  # a dropped clause
        "warned": float(is_warned),
    }
    if match is None:
        return Evidence(signals)
    return Evidence(signals | {"adapted": 1.0, "match": match / 100}, "adapted", match)


def combined(parts: Sequence[tuple[Evidence, int]]) -> Evidence:
    """The evidence for a text, from that for each of its parts and the part's length."""
    if len(parts) < 2:
        return parts[0][0] if parts else Evidence()
    total, signals = sum(length for _, length in parts), dict[str, float]()
    for evidence, length in parts:
        for name, value in evidence.signals.items():
            signals[name] = signals.get(name, 0) + value * length / total
    origin, *others = {evidence.origin for evidence, _ in parts}
    match = sum((evidence.match or 0) * length for evidence, length in parts) // total
    return Evidence(signals, "adapted" if others else origin, match if others or match else None)
