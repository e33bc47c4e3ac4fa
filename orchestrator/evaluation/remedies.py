"""What a refusal advises."""

from collections.abc import Sequence

from orchestrator.store.records import Point

_MEMORISED = 0.6  # a training loss below this share of the validation loss
_STEPS_TO_MEMORISE = 20  # at least; before that, such a gap is the last step's doing
_RISEN = 1.02  # a last validation loss above this multiple of the best


def remedy_for_loss(was_trained: bool) -> str:
    if was_trained:
        return "the new text pulls it away from the validation text, so lower learning_rate"
    return "a method with retention: exact leaves it as it was"


def remedy_for_training(curve: Sequence[Point]) -> str:
    """For a model that has not learned enough: what its losses say that it lacks."""
    if not curve or not curve[-1].step:
        return "train longer: raise max_steps"
    last, best = curve[-1], min(curve, key=lambda point: point.valid_loss)
    if last.step >= _STEPS_TO_MEMORISE and last.train_loss < _MEMORISED * last.valid_loss:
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
