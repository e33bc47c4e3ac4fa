"""The JSON documents in a store. Every later release must be able to read them."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from orchestrator.errors import LingraftError
from orchestrator.languages import Direction
from orchestrator.store.files import write_atomically

FORMAT = 1

Settings = dict[str, int | float | str | None]
Outcome = Literal["chosen", "finished", "stopped", "forgets", "diverged"]


class Record(BaseModel):
    """An immutable document."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_bytes())
            if content.get("format", FORMAT) > FORMAT:
                raise LingraftError(f"{path} was written by a newer Lingraft; upgrade to read it")
            return cls.model_validate(content)
        except (FileNotFoundError, ValueError) as error:
            raise LingraftError(f"{path} is missing or damaged; restore it from a copy") from error

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=1).encode())


class Point(Record):
    """One validation during training. Losses are nats per target token, without smoothing."""

    step: int
    train_loss: float
    valid_loss: float
    learning_rate: float
    tokens_per_second: float


class Curve(Record):
    """The course of one training phase."""

    points: list[Point]


class Score(Record):
    """The quality of one direction on one split."""

    bleu: float
    chrf: float
    off_target: float
    sentences: int
    bleu_signature: str
    chrf_signature: str


class Forgetting(Record):
    """BLEU that a direction lost against the parent; negative where it gained."""

    bleu: float
    changed_lines: int
    p_value: float | None = None  # of a paired bootstrap; None where no line changed


class Sample(Record):
    """A validation sentence and what the version made of it."""

    direction: str
    source: str
    reference: str
    output: str


class Assessment(Record):
    """Everything measured on a version. The gate reads `scores["valid"]` and `forgetting`."""

    scores: dict[str, dict[str, Score]]
    forgetting: dict[str, Forgetting]
    samples: list[Sample]
    int8: list[Direction] = []  # the directions that were scored, and are served, quantised


class Trial(Record):
    """One combination of settings in an episode, and how it fared."""

    settings: Settings
    outcome: Outcome
    pruned_percent: float
    curve: list[Point] = []
    bleu: float | None = None  # mean over the trained directions, on validation data
    forgetting: float | None = None  # of the old direction that lost most

    @property
    def label(self) -> str:
        return ", ".join(
            f"{key}={value}".removesuffix(".0") for key, value in self.settings.items()
        )


class Source(Record):
    """A corpus file, identified well enough to notice a change without reading it again."""

    location: str
    size: int
    modified_ns: int
    sha256: str


class Version(Record):
    """The manifest of a version."""

    format: int = FORMAT
    version: int
    parent: int | None
    created: datetime
    episode: str
    method: str
    recipe: str
    sources: dict[str, list[Source]]
    trained: list[Direction]
    settings: Settings
    pruned_percent: float
    curves: dict[str, list[Point]]
    trials: list[Trial]
    assessment: Assessment
    added_bytes: int = 0
    files: dict[str, str] = {}  # SHA-256 by relative path


class Verdict(Record):
    """The gate's answer, under the limits of the plan's latest run."""

    passed: bool
    limits: dict[str, float]
    reasons: list[str]
    notes: list[str]


class Production(Record):
    """The promotions that have not been rolled back, oldest first."""

    format: int = FORMAT
    stack: list[int] = []
    newest_promoted: int = 0
