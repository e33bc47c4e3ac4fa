"""How far a translation can be trusted: an estimate of its chrF, from 0 to 1.

The estimate is a weighted sum of signals that cost next to nothing. Versions store their weights
by the signals' names, so a signal's meaning never changes; a new one gets a new name.
"""

import math
import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel

from orchestrator.store.records import Calibration
from orchestrator.text.scripts import weighted_length
from orchestrator.text.search import Beam

Origin = Literal["memory", "adapted", "model"]  # "adapted": the model, helped by the memory

GIVEN = "given"  # the signal for the share of a text that no model had to write
DEFAULT_WEIGHTS = {GIVEN: 1.0, "model": 0.0, "adapted": 0.0, "probability": 0.8}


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
    source: str, tokens: int, outputs: Sequence[str], beam: Beam, warnings: int, match: int | None
) -> Evidence:
    """For a sentence of so many `tokens`, from its beam, whose texts are `outputs`."""
    best, *others = outputs
    ratio = math.log((weighted_length(best) + 5) / (weighted_length(source) + 5))
    sw, ow = re.findall(r"\w+", source.lower()), re.findall(r"\w+", best.lower())
    signals = {
        "model": 1.0,
        "probability": math.exp(beam[0].score),
        "beam_probability": fmean(math.exp(h.score) for h in beam),
        "total": math.exp(beam[0].score * (len(beam[0].ids) + 1) / 4),
        "gap": beam[0].score - beam[:2][-1].score,
        "agreement": fmean([Indel.normalized_similarity(best, o) for o in others] or [0.85]),
        "ratio": ratio,
        "ratio2": ratio**2,
        "length": math.log(1 + tokens),
        "fertility": tokens / (len(source) + 1),
        "out_fertility": len(beam[0].ids) / (len(best) + 1),
        "copied": fmean([w in sw for w in ow] or [0]),
        "similar": Indel.normalized_similarity(best, source),
        "repeats": len(set(sw)) / max(1, len(sw)) - len(set(ow)) / max(1, len(ow)),
        "punctuation": min(
            3, abs(len(re.findall(r"[^\w\s-]", source)) - len(re.findall(r"[^\w\s-]", best)))
        ),
        "warned": float(warnings > 0),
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
