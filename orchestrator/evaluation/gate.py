"""The gate: whether a version may go into production. It reads no test text.

The burden of proof is on the version. A limit is met only if the measured value keeps it, on
enough text to tell.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.evaluation.remedies import remedy_for_loss, remedy_for_training
from orchestrator.languages import Direction, english_name
from orchestrator.plan.gate import Gate
from orchestrator.store.records import (
    Assessment,
    Check,
    CheckOutcome,
    Flaw,
    Forgetting,
    Point,
    Regression,
    Sample,
    Verdict,
)

SIGNIFICANCE = 0.05
FEWEST_SENTENCES = 20  # on fewer, no score counts as evidence
# A loss this many BLEU over the limit must be ruled out. It is 2 BLEU under the default limit.
_MARGIN = 1.5
_BASELINES = {"copy": "copying the source", "nearest": "the nearest training pair's target"}
_MORE_TEXT = "give it more validation text, by valid or held_out"


class Measurement(NamedTuple):
    """A direction's score in one of the gate's `metrics`, and its loss against the parent."""

    direction: str
    metric: str
    title: str
    score: float
    lost: float = 0.0
    p_value: float = 1.0


class Finding(NamedTuple):
    """A check, and what to tell the user unless it is met."""

    check: Check
    text: str
    remedy: str = ""
    lines: Sequence[Sample] = ()  # that show it

    @property
    def holds_back(self) -> bool:
        return self.check.outcome in ("missed", "undecided")

    def counted_as(self, outcome: CheckOutcome, text: str) -> "Finding":
        return self._replace(check=self.check.changed(outcome=outcome), text=text)


def forgets(loss: Forgetting, gate: Gate) -> bool:
    """Whether the loss is over the limit, or so uncertain that it may be far over it."""
    return (
        loss.bleu > gate.max_forgetting or (loss.upper_bound or 0) > gate.max_forgetting + _MARGIN
    )


def judge(
    assessment: Assessment,
    trained: Sequence[Direction],
    gate: Gate,
    curve: Sequence[Point] = (),
    measurements: Sequence[Measurement] = (),
) -> Verdict:
    """`curve` is that of the version's training, which tells what would help it."""
    names, remedy = list(map(str, trained)), remedy_for_training(curve)
    findings = [
        *(f for name in names for f in _shortfalls(name, assessment, gate, remedy)),
        *losses(assessment, names, gate),
        *(f for m in measurements for f in _in_other_metric(m, assessment, names, gate, remedy)),
    ]
    faults = [finding for finding in findings if finding.holds_back]
    # A direction's first fault is its most basic, and mending that usually mends the others.
    basic = {fault.check.direction: fault for fault in reversed(faults)}
    reasons = [
        f"{_in_words(fault.check.direction)}: {fault.text}"
        + (f"; {fault.remedy}" if fault is basic[fault.check.direction] else "")
        for fault in faults
    ]
    return Verdict(
        passed=not faults,
        enforced=gate.enforce,
        limits=gate.limits,
        checks=[finding.check for finding in findings],
        reasons=reasons,
        notes=[f.text for f in findings if f.check.outcome in ("unmeasured", "waived") and f.text],
        worst=list(next((fault.lines for fault in faults if fault.lines), [])),
    )


def losses(assessment: Assessment, trained: Sequence[str], gate: Gate) -> Iterator[Finding]:
    """The checks that a version has not harmed what the model could do."""
    for name, loss in [*assessment.forgetting.items(), *assessment.regressions.items()]:
        entry, lines = assessment.valid_of.get(name), _lines(assessment, name, "worse")
        finding = _loss(name, loss, "", gate, remedy_for_loss(name in trained), lines)
        yield _unless_retired(finding, entry, gate)
    for guard in assessment.guards:
        text = f"the {'general' if guard.is_general else 'validation'} text of {guard.entry}"
        remedy = (
            f"{remedy_for_loss(guard.direction in trained)}; if that text no longer matters, put "
            f"retire: [{guard.entry}/{guard.direction}] into the gate"
        )
        finding = _loss(guard.direction, guard, f" on {text}", gate, remedy, guard.worse)
        yield _unless_retired(finding, guard.entry, gate)
    for name, loss in assessment.corrections.items():
        remedy = "check that the new text agrees with itself and with earlier corrections"
        measured = loss.changed(upper_bound=None)
        finding = _loss(name, measured, " on the held-out corrections", gate, remedy, [])
        # They are few, so unless they show a loss clearly, the direction's other text decides.
        if finding.holds_back and (loss.p_value or 1) >= SIGNIFICANCE:
            finding = finding.counted_as("waived", f"{finding.text}, but they are too few to tell")
        yield finding
    yield from _general_losses(assessment, trained, gate)


def _check(direction: str, measure: str, key: str, limit: float, value: float | None) -> Check:
    outcome: CheckOutcome
    if value is None:
        outcome = "unmeasured"
    elif key.rpartition(".")[2].startswith("min_"):
        outcome = "met" if value >= limit else "missed"
    else:
        outcome = "met" if value <= limit else "missed"
    return Check(
        direction=direction, measure=measure, key=key, limit=limit, value=value, outcome=outcome
    )


def _shortfalls(name: str, assessment: Assessment, gate: Gate, remedy: str) -> Iterator[Finding]:
    """Of a direction that was trained. Scores of formats 1 and 2 lack `looping` and `intact`."""
    score, unlike = assessment.scores["valid"][name], _lines(assessment, name, "unlike")
    finding = Finding(
        _check(name, "BLEU", "min_bleu", gate.min_bleu, score.bleu),
        f"{name} scores {score.bleu:.1f} BLEU, below min_bleu {gate.min_bleu:g}",
        remedy,
        unlike,
    )
    # Post-edits that rename words thin the old validation text out, and bring text of their own.
    is_thin = score.sentences < FEWEST_SENTENCES and name not in assessment.corrections
    if gate.min_bleu and is_thin and not finding.holds_back:
        text = f"{name} was scored on {score.sentences} sentences, which is too few to tell"
        finding = finding.counted_as("undecided", text)._replace(remedy=_MORE_TEXT, lines=[])
    yield finding
    if name not in assessment.forgetting:
        yield _lead(name, assessment, gate)._replace(remedy=remedy, lines=unlike)
    yield Finding(
        _check(
            name, "% in the wrong language", "max_off_target", gate.max_off_target, score.off_target
        ),
        f"{score.off_target:.1f}% of {name} output is in the wrong language, above "
        f"max_off_target {gate.max_off_target:g}",
        "remove untranslated and foreign pairs from the training text; lingraft check helps",
        unlike,
    )
    if score.looping is not None:
        yield Finding(
            _check(name, "% that loops", "max_looping", gate.max_looping, score.looping),
            f"{score.looping:.1f}% of {name} output loops, above max_looping {gate.max_looping:g}",
            remedy,
            _lines(assessment, name, "looping"),
        )
    if score.intact is not None:
        yield Finding(
            _check(name, "% with all spans intact", "min_intact", gate.min_intact, score.intact),
            f"{name} keeps the numbers, placeholders and the like of {score.intact:.1f}% of "
            f"the {score.with_spans} sentences with any, below min_intact {gate.min_intact:g}",
            "add training text that has them",
            _lines(assessment, name, "damaged"),
        )


def _lead(name: str, assessment: Assessment, gate: Gate) -> Finding:
    """A new direction must clearly beat what can be had without a model."""
    bleu, baseline = assessment.scores["valid"][name].bleu, assessment.baselines.get(name)
    lead = bleu - baseline.bleu if baseline else None
    check = _check(name, "BLEU ahead of no model", "min_lead", gate.min_lead, lead)
    if not baseline:  # an earlier release scored it
        return Finding(check, "")
    both = f"{name} scores {bleu:.1f} BLEU, and {_BASELINES[baseline.kind]} {baseline.bleu:.1f}"
    finding = Finding(check, f"{both}, so its lead is below min_lead {gate.min_lead:g}")
    if gate.min_lead > 0 and baseline.p_value >= SIGNIFICANCE and not finding.holds_back:
        text = f"{both}, which may be chance (p = {baseline.p_value:.3f})"
        return finding.counted_as("undecided", text)
    return finding


def _loss(
    name: str, loss: Forgetting, where: str, gate: Gate, remedy: str, lines: Sequence[Sample]
) -> Finding:
    """`where` names the text, unless it is the direction's validation text."""
    if isinstance(loss, Regression):
        where += f" since{'' if where else ' its best, in'} version {loss.version}"
    limit = f"max_forgetting {gate.max_forgetting:g}"
    check = _check(name, f"BLEU lost{where}", "max_forgetting", gate.max_forgetting, loss.bleu)
    text = f"{name} lost {loss.bleu:.2f} BLEU{where} (p = {loss.p_value or 1:.3f}), above {limit}"
    finding = Finding(check, text, remedy, lines)
    if forgets(loss, gate) and not finding.holds_back:
        text = (
            f"{name} may have lost up to {loss.upper_bound:.1f} BLEU{where}: the text is too "
            f"little to tell whether it keeps {limit}"
        )
        return finding.counted_as("undecided", text)._replace(remedy=_MORE_TEXT)
    return finding


def _unless_retired(finding: Finding, entry: str | None, gate: Gate) -> Finding:
    names = {entry, f"{entry}/{finding.check.direction}"}
    if not names.intersection(gate.retire):
        return finding
    note = f"{finding.text}, but that text is retired" if finding.holds_back else ""
    return finding.counted_as("waived", note)


def _general_losses(
    assessment: Assessment, trained: Sequence[str], gate: Gate
) -> Iterator[Finding]:
    def check(name: str, loss: float | None) -> Check:
        measure = "chrF lost on general text, by estimate"
        return _check(name, measure, "max_general_loss", gate.max_general_loss, loss)

    for name, general in assessment.general.items():
        text = (
            f"{name} lost an estimated {general.loss:.1f} chrF on general text since version "
            f"{general.version}"
        )
        finding = Finding(
            check(name, general.loss),
            f"{text}, above max_general_loss {gate.max_general_loss:g}",
            "leave anchor on, or lower learning_rate; if only the new text matters, say "
            "specialist: true in the episode"
            if name in trained
            else remedy_for_loss(was_trained=False),
            general.worse,
        )
        note = f"{text}, as a specialist may"
        yield finding.counted_as("waived", note) if general.waived else finding
    for name, reason in assessment.no_general.items():
        finding = Finding(check(name, None), f"{name} was not measured on general text: {reason}")
        if name in assessment.unguarded and gate.max_general_loss < 100:
            remedy = "or say specialist: true in the episode"
            finding = finding.counted_as("undecided", finding.text)._replace(remedy=remedy)
        yield finding


def _in_other_metric(
    measured: Measurement, assessment: Assessment, trained: Sequence[str], gate: Gate, remedy: str
) -> Iterator[Finding]:
    name, metric, title, score, lost, p_value = measured
    limits = gate.metrics[metric]
    if name in trained and (least := limits.min_score) is not None:
        yield Finding(
            _check(name, title, f"{metric}.min_score", least, score),
            f"{name} scores {score:.1f} {title}, below min_score {least:g}",
            remedy,
            _lines(assessment, name, "unlike"),
        )
    if name in assessment.forgetting and (most := limits.max_forgetting) is not None:
        finding = Finding(
            _check(name, f"{title} lost", f"{metric}.max_forgetting", most, lost),
            f"{name} lost {lost:.2f} {title} (p = {p_value:.3f}), above max_forgetting {most:g}",
            remedy_for_loss(name in trained),
            _lines(assessment, name, "worse"),
        )
        yield _unless_retired(finding, assessment.valid_of.get(name), gate)


def _lines(assessment: Assessment, name: str, flaw: Flaw) -> list[Sample]:
    return assessment.worst.get(name, {}).get(flaw, [])


def _in_words(direction: str) -> str:
    """`English to Portuguese (BR)` for `en-pt-BR`: the target starts at the first small letter."""
    codes = re.split("-(?=[a-z])", direction, maxsplit=1)
    return " to ".join(map(english_name, codes))
