"""The keys of a plan and the rules between them."""

import itertools
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PrivateAttr,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from orchestrator.languages import Direction
from orchestrator.plan.corpora import CorpusSpec, Location
from orchestrator.plan.resources import Resources, Serve
from orchestrator.plan.settings import (
    PRESETS,
    Count,
    Dimensions,
    Percent,
    Section,
    Training,
)

MAX_TRIALS = 64
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
_HUB_ID = r"\w[\w.-]*(/\w[\w.-]*)?"


Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Retention = Literal["exact", "pruned"]
Setting = float | int | str


class Step(Section):
    """What the base and an episode have in common: each makes one version."""

    corpora: list[CorpusSpec]
    vocabulary_size: Count | None = None
    training: Training = Training()
    precision: Literal["float32", "int8"] | None = None  # left out, it is the step's before

    @property
    def trained(self) -> list[Direction]:
        """The directions that have training text, in the plan's order."""
        return list(dict.fromkeys(way for c in self.corpora if c.train for way in c.ways))

    @property
    def languages(self) -> list[str]:
        """The languages that have training text."""
        return list(dict.fromkeys(code for way in self.trained for code in way))

    def renamed(self, find: Callable[[str], str | None]) -> Self:
        return self.model_copy(update={"corpora": [c.renamed(find) for c in self.corpora]})


class Base(Step):
    """The first version: a pretrained checkpoint, or trained from parallel text."""

    corpora: list[CorpusSpec] = Field(default_factory=list)
    pretrained: Location | None = None
    revision: str | None = None
    prompt: str | None = None
    architecture: Literal["shared"] = "shared"
    size: Dimensions = Dimensions()

    @property
    def name(self) -> str:
        return "base"

    def local_checkpoint(self, folder: Path) -> Path | None:
        """Where `pretrained` lies, unless it is a hub id."""
        if self.pretrained is None:
            return None
        path = folder / Path(self.pretrained).expanduser()
        return path if path.exists() or not re.fullmatch(_HUB_ID, self.pretrained) else None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.pretrained and self.trained:
            raise ValueError("a pretrained base is not trained; move train into an episode")
        if not (self.pretrained or self.trained):
            raise ValueError("no corpus has a train path, and pretrained is not given")
        own, imported = {"size", "training", "vocabulary_size"}, {"revision", "prompt"}
        if stray := sorted(self.model_fields_set & (own if self.pretrained else imported)):
            raise ValueError(
                f"{stray[0]} goes {'without' if self.pretrained else 'with'} pretrained"
            )
        return self

    @field_validator("size", mode="before")
    @classmethod
    def _look_up_size(cls, size: Any) -> Any:
        if isinstance(size, str) and size not in PRESETS:
            raise ValueError(f"should be {', '.join(PRESETS)} or explicit dimensions")
        return PRESETS[size].dimensions if isinstance(size, str) else size


def _choices(kind: Any) -> Any:
    return Annotated[list[kind], Field(min_length=1)] | None, None


Grid = create_model(
    "Grid",
    __doc__="The values to try for a, b or any training setting.",
    __base__=Section,
    a=_choices(Percent),
    b=_choices(Percent),
    **{key: _choices(field.rebuild_annotation()) for key, field in Training.model_fields.items()},
)


class Episode(Step):
    """One addition: new languages, or more text for pairs that the model has."""

    name: Name
    method: Literal["bvp"] = "bvp"
    retention: Retention = "exact"
    a: Percent = 25
    b: Percent = 25
    probe: Training = Training()
    tune: Grid = Grid()  # type: ignore[valid-type]
    tolerance: Annotated[float, Field(ge=0)] = 0.3

    @property
    def candidates(self) -> list[dict[str, Setting]]:
        """Every combination under `tune`, each with its a and b, the largest b first."""
        grid = {"a": [self.a], "b": [self.b]} | _axes(self.tune)
        combinations = [
            dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())
        ]
        return sorted(combinations, key=lambda settings: (-settings["b"], -settings["a"]))

    @model_validator(mode="after")
    def _trains_something(self) -> Self:
        if not self.trained:
            raise ValueError("no corpus has a train path")
        return self

    @field_validator("tune")
    @classmethod
    def _is_affordable(cls, grid: Section) -> Section:
        trials = math.prod(map(len, _axes(grid).values()))
        if trials > MAX_TRIALS:
            raise ValueError(f"{trials} combinations, and the limit is {MAX_TRIALS}")
        return grid


def _axes(grid: Section) -> dict[str, list[Any]]:
    return {key: list(dict.fromkeys(values)) for key, values in grid if values is not None}


class Gate(Section):
    """What a version must achieve on validation data to be promoted."""

    min_bleu: Annotated[float, Field(ge=0)] = 5
    max_forgetting: Annotated[float, Field(ge=0)] = 0.5
    max_off_target: Annotated[float, Field(ge=0, le=100)] = 10
    max_int8_loss: Annotated[float, Field(ge=0)] = 0.3


class Plan(Section):
    """A model: its base, the episodes that follow, and the gate that judges them all."""

    model: Name
    base: Base
    episodes: tuple[Episode, ...] = ()
    gate: Gate = Gate()
    resources: Resources = Resources()
    serve: Serve = Serve()
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    @property
    def steps(self) -> list[Base | Episode]:
        return [self.base, *self.episodes]

    def int8_loss(self, name: str) -> float | None:
        """The BLEU that int8 may cost a direction of that step's version; None for no int8."""
        place = [step.name for step in self.steps].index(name)
        stated = [step.precision for step in self.steps[: place + 1] if step.precision]
        return self.gate.max_int8_loss if stated[-1:] == ["int8"] else None

    @model_validator(mode="after")
    def _names_differ(self, info: ValidationInfo) -> Self:
        self._folder = (info.context or {}).get("folder", self._folder)
        names = [step.name for step in self.steps]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the name {repeated[0]!r} is used twice; rename that episode")
        return self
