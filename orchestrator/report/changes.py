"""A version's scores beside an earlier version's, on each text with references."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from orchestrator.store.records import Forgetting, Guard, Score, Trial, Version


class Change(NamedTuple):
    """One direction on one text. The earlier version's score is this one's plus the loss."""

    direction: str
    kind: Literal["valid", "best", "corrections", "guard"]  # best: not the parent, but a better one
    text: str  # in words
    earlier: int | None  # the version that it is compared with
    loss: Forgetting
    sentences: int | None
    bleu: float | None
    chrf: float | None

    @property
    def earlier_bleu(self) -> float | None:
        return None if self.bleu is None else self.bleu + self.loss.bleu

    @property
    def chrf_lost(self) -> float | None:
        """The chrF lost: 0 if no line changed, and None if the record lacks it."""
        return self.loss.chrf if self.loss.changed_lines else 0.0

    @property
    def earlier_chrf(self) -> float | None:
        return None if self.chrf is None or self.chrf_lost is None else self.chrf + self.chrf_lost


def changes_of(version: Version) -> list[Change]:
    """A version's changes, grouped by direction, and the trained directions first."""
    trained = set(map(str, version.trained))
    return sorted(_changes(version), key=lambda c: (c.direction not in trained, c.direction))


def guard_text(guard: Guard) -> str:
    return f"{'general' if guard.is_general else 'validation'} text of {guard.entry}"


def trial_forgetting(version: Version, trial: Trial) -> float | None:
    """The BLEU that a trial's worst old direction lost; None if no old direction was scored."""
    old = version.assessment.forgetting.keys() - set(map(str, version.trained))
    was_scored = bool(old) and version.settings.get("retention") != "exact"
    return trial.forgetting if was_scored or trial.forgetting else None


def _changes(version: Version) -> Iterator[Change]:
    assessment, parent = version.assessment, version.parent
    valid, corrected = assessment.scores["valid"], assessment.scores.get("corrections", {})

    def validation_text(direction: str) -> str:
        entry = assessment.valid_of.get(direction, version.episode)
        return "validation text" if entry == version.episode else f"validation text of {entry}"

    for name, loss in assessment.forgetting.items():
        yield Change(name, "valid", validation_text(name), parent, loss, *_figures(valid.get(name)))
    for name, best in assessment.regressions.items():
        figures = _figures(valid.get(name))
        yield Change(name, "best", validation_text(name), best.version, best, *figures)
    for name, loss in assessment.corrections.items():
        figures = _figures(corrected.get(name))
        yield Change(name, "corrections", "held-out corrections", parent, loss, *figures)
    for guard in assessment.guards:
        figures = guard.sentences, guard.score, None
        yield Change(guard.direction, "guard", guard_text(guard), guard.version, guard, *figures)


def _figures(score: Score | None) -> tuple[int | None, float | None, float | None]:
    return (score.sentences, score.bleu, score.chrf) if score else (None, None, None)
