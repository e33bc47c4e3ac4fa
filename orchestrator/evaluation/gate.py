"""The gate: whether a version may go into production. It reads validation scores only."""

from collections.abc import Sequence

from orchestrator.languages import Direction
from orchestrator.plan.schema import Gate
from orchestrator.store.records import Assessment, Forgetting, Verdict

SIGNIFICANCE = 0.05


def forgets(loss: Forgetting, gate: Gate) -> bool:
    """Over the limit, and shown by the bootstrap to be a real loss."""
    return loss.bleu > gate.max_forgetting and (loss.p_value or 0) < SIGNIFICANCE


def judge(assessment: Assessment, trained: Sequence[Direction], gate: Gate) -> Verdict:
    reasons, notes = [], []
    for direction in map(str, trained):
        score = assessment.scores["valid"][direction]
        if score.bleu < gate.min_bleu:
            reasons.append(
                f"{direction} scores {score.bleu:.1f} BLEU, below min_bleu {gate.min_bleu:g}; "
                "train longer or add text"
            )
        if score.off_target > gate.max_off_target:
            reasons.append(
                f"{score.off_target:.1f}% of {direction} output is in the wrong language, above "
                f"max_off_target {gate.max_off_target:g}; check the corpus, or train longer"
            )
    for direction, loss in assessment.forgetting.items():
        if loss.bleu <= gate.max_forgetting:
            continue
        finding = (
            f"{direction} lost {loss.bleu:.2f} BLEU (p = {loss.p_value:.3f}), "
            f"above max_forgetting {gate.max_forgetting:g}"
        )
        if not forgets(loss, gate):
            notes.append(f"{finding}, but within chance; more validation text would tell")
        elif direction in map(str, trained):
            reasons.append(f"{finding}; check the new text, or lower learning_rate")
        else:
            reasons.append(f"{finding}; a method with retention: exact leaves it as it was")
    return Verdict(passed=not reasons, limits=gate.model_dump(), reasons=reasons, notes=notes)
