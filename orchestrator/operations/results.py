"""What the Python functions return."""

from dataclasses import dataclass, field
from typing import Literal, Self

from orchestrator.store.models import StoredModel


@dataclass(frozen=True)
class Score:
    """The quality of one direction on one text."""

    bleu: float
    chrf: float
    sentences: int


@dataclass(frozen=True)
class VersionInfo:
    """A stored version, as it stood when the function returned."""

    model: str
    version: int
    episode: str
    gate: Literal["pending", "unscored", "passed", "refused"]
    in_production: bool
    valid: dict[str, Score]  # by direction, as in "en-cs"
    test: dict[str, Score]
    findings: list[str]  # the gate's reasons and notes, and doubts about the test scores

    @property
    def label(self) -> str:
        """`name@3`, which `load`, `evaluate` and `promote` take."""
        return f"{self.model}@{self.version}"

    @classmethod
    def of(cls, model: StoredModel, number: int) -> Self:
        assessment, verdict = model.ancestry(number)[-1].assessment, model.verdict(number)
        valid, test = (
            {name: Score(s.bleu, s.chrf, s.sentences) for name, s in scores.items()}
            for scores in (assessment.scores["valid"], assessment.scores["test"])
        )
        findings = [*verdict.reasons, *verdict.notes] if verdict else []
        return cls(
            model=model.name,
            version=number,
            episode=model.manifest(number).episode,
            gate=model.standing(number).gate,
            in_production=model.production() == number,
            valid=valid,
            test=test,
            findings=[*findings, *assessment.test_warnings.values()],
        )


@dataclass(frozen=True)
class Evaluation:
    """One version's model on a test text, without its translation memory."""

    model: str
    version: int
    bleu: float
    chrf: float
    intact: float | None  # the percentage of the sentences with protected spans that keep them all
    p: float | None  # that its gap in BLEU to the first version is chance; None for the first
    scores: dict[str, float] = field(repr=False)  # by metric, with any that were asked for
    signatures: dict[str, str] = field(repr=False)
    outputs: list[str] = field(repr=False)
    warnings: list[str] = field(repr=False)  # about the text, and the same for all versions
    with_memory: "Evaluation | None" = None  # as it is served, if it has a memory
