"""The gate: whether a version may go into production. It reads validation scores only."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scipy.special import bdtrc

from orchestrator.languages import Direction, english_name
from orchestrator.plan.gate import Gate
from orchestrator.store.records import (
    Assessment,
    Flaw,
    Forgetting,
    Point,
    Regression,
    Score,
    Verdict,
)

SIGNIFICANCE = 0.05
_WITHIN_CHANCE = "but within chance; more validation text would tell"
_MEMORISED = 0.6  # a training loss below this share of the validation loss
_RISEN = 1.02  # a last validation loss above this multiple of the best


class Measurement(NamedTuple):
    """A direction's score in one of the gate's `metrics`, and its loss against the parent."""

    direction: str
    metric: str
    title: str
    score: float
    lost: float = 0.0
    p_value: float = 1.0


class _Finding(NamedTuple):
    """A limit that a direction does not meet."""

    direction: str
    text: str
    remedy: str
    flaw: Flaw  # of the lines that show it
    is_significant: bool = True


def forgets(loss: Forgetting, gate: Gate) -> bool:
    """Over the limit, and shown by the bootstrap to be a real loss."""
    return loss.bleu > gate.max_forgetting and (loss.p_value or 0) < SIGNIFICANCE


def judge(
    assessment: Assessment,
    trained: Sequence[Direction],
    gate: Gate,
    curve: Sequence[Point] = (),
    measurements: Sequence[Measurement] = (),
) -> Verdict:
    """`curve` is that of the version's training, which tells what would help it."""
    names, remedy = list(map(str, trained)), _remedy_for_training(curve)
    findings = [
        *(f for n in names for f in _shortfalls(n, assessment.scores["valid"][n], gate, remedy)),
        *_losses(assessment, names, gate),
        *(f for own in measurements for f in _in_other_metric(own, names, gate, remedy)),
    ]
    faults = [finding for finding in findings if finding.is_significant]
    # A direction's first fault is its most basic, and mending that usually mends the others.
    basic = {fault.direction: fault for fault in reversed(faults)}
    reasons = [
        f"{_in_words(fault.direction)}: {fault.text}"
        + (f"; {fault.remedy}" if fault is basic[fault.direction] else "")
        for fault in faults
    ]
    return Verdict(
        passed=not faults,
        enforced=gate.enforce,
        limits=gate.limits,
        reasons=reasons,
        notes=[f"{each.text}, {_WITHIN_CHANCE}" for each in findings if not each.is_significant],
        worst=assessment.worst.get(faults[0].direction, {}).get(faults[0].flaw, [])
        if faults
        else [],
    )


def _shortfalls(direction: str, score: Score, gate: Gate, remedy: str) -> Iterator[_Finding]:
    """Of a direction that was trained. Scores of formats 1 and 2 lack `looping` and `intact`."""
    if score.bleu < gate.min_bleu:
        text = f"{direction} scores {score.bleu:.1f} BLEU, below min_bleu {gate.min_bleu:g}"
        yield _Finding(direction, text, remedy, "unlike")
    if score.off_target > gate.max_off_target:
        yield _Finding(
            direction,
            f"{score.off_target:.1f}% of {direction} output is in the wrong language, above "
            f"max_off_target {gate.max_off_target:g}",
            "remove untranslated and foreign pairs from the training text; lingraft check helps",
            "unlike",
        )
    if score.looping is not None and score.looping > gate.max_looping:
        yield _Finding(
            direction,
            f"{score.looping:.1f}% of {direction} output loops, "
            f"above max_looping {gate.max_looping:g}",
            remedy,
            "looping",
            _exceeds(score.looping, gate.max_looping, score.sentences),
        )
    if score.intact is not None and score.intact < gate.min_intact:
        yield _Finding(
            direction,
            f"{direction} keeps the numbers, placeholders and the like of {score.intact:.1f}% of "
            f"the {score.with_spans} sentences with any, below min_intact {gate.min_intact:g}",
            "add training text that has them",
            "damaged",
            _exceeds(100 - score.intact, 100 - gate.min_intact, score.with_spans),
        )


def _losses(assessment: Assessment, trained: Sequence[str], gate: Gate) -> Iterator[_Finding]:
    for direction, loss in [*assessment.forgetting.items(), *assessment.regressions.items()]:
        if loss.bleu <= gate.max_forgetting:
            continue
        since = (
            f" since its best, in version {loss.version}" if isinstance(loss, Regression) else ""
        )
        yield _Finding(
            direction,
            f"{direction} lost {loss.bleu:.2f} BLEU{since} (p = {loss.p_value:.3f}), "
            f"above max_forgetting {gate.max_forgetting:g}",
            _remedy_for_loss(direction in trained),
            "worse",
            forgets(loss, gate),
        )
    for direction, loss in assessment.corrections.items():
        if loss.bleu > gate.max_forgetting:
            yield _Finding(
                direction,
                f"{direction} lost {loss.bleu:.2f} BLEU on the held-out corrections "
                f"(p = {loss.p_value:.3f}), above max_forgetting {gate.max_forgetting:g}",
                "check that the new text agrees with itself and with earlier corrections",
                "worse",
                forgets(loss, gate),
            )


def _in_other_metric(
    own: Measurement, trained: Sequence[str], gate: Gate, remedy: str
) -> Iterator[_Finding]:
    limits, direction = gate.metrics[own.metric], own.direction
    if direction in trained and limits.min_score is not None and own.score < limits.min_score:
        text = (
            f"{direction} scores {own.score:.1f} {own.title}, below min_score {limits.min_score:g}"
        )
        yield _Finding(direction, text, remedy, "unlike")
    if limits.max_forgetting is not None and own.lost > limits.max_forgetting:
        yield _Finding(
            direction,
            f"{direction} lost {own.lost:.2f} {own.title} (p = {own.p_value:.3f}), "
            f"above max_forgetting {limits.max_forgetting:g}",
            _remedy_for_loss(direction in trained),
            "worse",
            own.p_value < SIGNIFICANCE,
        )


def _remedy_for_loss(was_trained: bool) -> str:
    if was_trained:
        return "the new text pulls it away from the validation text, so lower learning_rate"
    return "a method with retention: exact leaves it as it was"


def _remedy_for_training(curve: Sequence[Point]) -> str:
    """For a model that has not learned enough: what its losses say that it lacks."""
    if not curve or not curve[-1].step:
        return "train longer: raise max_steps"
    last, best = curve[-1], min(curve, key=lambda point: point.valid_loss)
    if last.train_loss < _MEMORISED * last.valid_loss:
        return (
            f"it knows its training text far better than other text (loss {last.train_loss:.2f} "
            f"against {last.valid_loss:.2f}), so add text of the validation text's kind"
        )
    if last.valid_loss > _RISEN * best.valid_loss:
        return (
            f"it learned nothing useful after step {best.step:,}, so check that the two sides of "
            "the training text translate each other"
        )
    return f"it was still learning at step {last.step:,}, so raise max_steps to {3 * last.step}"


def _in_words(direction: str) -> str:
    """`English to Portuguese (BR)` for `en-pt-BR`: the target starts at the first small letter."""
    codes = re.split("-(?=[a-z])", direction, maxsplit=1)
    return " to ".join(map(english_name, codes))


def _exceeds(percent: float, limit: float, sentences: int) -> bool:
    """A one-sided binomial test: whether a model at the limit would seldom fail so often."""
    failures = round(percent * sentences / 100)
    return bool(bdtrc(failures - 1, sentences, limit / 100) < SIGNIFICANCE)
