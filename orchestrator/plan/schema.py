"""The keys of a plan and the rules between them."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from orchestrator.errors import InputError
from orchestrator.languages import Direction, canonical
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
SPLITS = ("train", "valid", "test")


def _known_language(code: str) -> str:
    try:
        canonical(code)
    except InputError as error:
        raise ValueError(str(error)) from None
    return code


Name = Annotated[str, Field(pattern=NAME_PATTERN)]
LanguageCode = Annotated[str, AfterValidator(_known_language)]
Location = Annotated[str, Field(min_length=1)]
Retention = Literal["exact", "pruned"]
Setting = float | int | str


class CorpusSpec(Section):
    """Parallel text in two languages. Without `train` it is only scored."""

    languages: tuple[LanguageCode, LanguageCode]  # as spelled in the files' endings
    train: Location | None = None
    valid: Location | None = None
    test: Location | None = None
    directions: Annotated[list[str], Field(min_length=1)] | None = None

    @property
    def pair(self) -> Direction:
        """The two languages in canonical spelling and in the order of the columns."""
        return Direction(*map(canonical, self.languages))

    @property
    def ways(self) -> list[Direction]:
        """The directions that this corpus trains or scores."""
        both = [self.pair, self.pair.reverse]
        if self.directions is None:
            return both
        return [way for way in both if _loose(str(way)) in map(_loose, self.directions)]

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.pair.source == self.pair.target:
            raise ValueError("the two languages are the same")
        if not (self.train or self.valid or self.test):
            raise ValueError("give at least one of train, valid and test")
        if self.train and self.train in (self.valid, self.test):
            raise ValueError("train is also named as valid or test; leave valid out to hold it out")
        if self.directions and len(self.ways) != len(set(self.directions)):
            raise ValueError(f"directions can only be {self.pair} and {self.pair.reverse}")
        return self


def _loose(direction: str) -> str:
    return direction.lower().replace("_", "-")


class Step(Section):
    """What the base and an episode have in common: each makes one version."""

    corpora: Annotated[list[CorpusSpec], Field(min_length=1)]
    vocabulary_size: Count | None = None
    training: Training = Training()

    @property
    def trained(self) -> list[Direction]:
        """The directions that have training text, in the plan's order."""
        return list(dict.fromkeys(way for c in self.corpora if c.train for way in c.ways))

    @property
    def languages(self) -> list[str]:
        """The languages that have training text."""
        return list(dict.fromkeys(code for way in self.trained for code in way))

    @model_validator(mode="after")
    def _trains_something(self) -> Self:
        if not self.trained:
            raise ValueError("no corpus has a train path")
        return self


class Base(Step):
    """The first version, trained from parallel text."""

    architecture: Literal["shared"] = "shared"
    size: Dimensions = Dimensions()

    @property
    def name(self) -> str:
        return "base"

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


class Plan(Section):
    """A model: its base, the episodes that follow, and the gate that judges them all."""

    model: Name
    base: Base
    episodes: tuple[Episode, ...] = ()
    gate: Gate = Gate()
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    @property
    def steps(self) -> list[Base | Episode]:
        return [self.base, *self.episodes]

    @model_validator(mode="after")
    def _steps_fit_together(self, info: ValidationInfo) -> Self:
        self._folder = (info.context or {}).get("folder", self._folder)
        names: set[str] = set()
        known: set[str] = set()
        for step in self.steps:
            if step.name in names:
                raise ValueError(f"the name {step.name!r} is used twice; rename that episode")
            names.add(step.name)
            known.update(step.languages)
            for corpus in step.corpora:
                if untaught := sorted(set(corpus.pair) - known):
                    raise ValueError(
                        f"{step.name} scores {corpus.pair}, but nothing up to there trains "
                        f"{untaught[0]}; give that corpus a train path"
                    )
        return self
