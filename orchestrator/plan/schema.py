"""A plan and its episodes: their keys, and the rules between them."""

import itertools
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PrivateAttr,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from orchestrator.methods.method import Method
from orchestrator.methods.registry import METHODS, default_method, find_method
from orchestrator.plan.corpora import LanguageCode
from orchestrator.plan.entry import Base
from orchestrator.plan.gate import Gate
from orchestrator.plan.more_text import WithMoreText
from orchestrator.plan.resources import Resources, Serve
from orchestrator.plan.settings import (
    Retention,
    Section,
    Training,
)
from orchestrator.precision import Precision

MAX_TRIALS = 64
TOKENS_PER_PAIR = 20  # target tokens, as a rule of thumb for budgets
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"

GENERAL_SHARE = 0.3  # of the target tokens in the batches of an anchored direction

# For an episode that `continues`.
EARLIER_PER_NEW_PAIR = 3  # in its batches
_CORRECTION_PASSES = 10
_CORRECTION_RATE = 0.25  # of the usual learning rate
FEWEST_STEPS = 50
_SMALLEST_BATCH = 256  # tokens

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Setting = float | int | str


def _method_key_types() -> dict[str, Any]:
    """The keys of all methods, with their types. An episode may use only its own method's."""
    types: dict[str, Any] = {}
    for method in sorted(METHODS.values(), key=lambda method: -len(method.model_fields)):
        for key, field in method.model_fields.items():
            if key in Training.model_fields or key in WithMoreText.model_fields:
                raise TypeError(f"{key} is a key of every episode, so {method.name} cannot have it")
            kind = field.rebuild_annotation()
            types[key] = kind if types.get(key, kind) == kind else types[key] | kind
    return types


_METHOD_KEYS = _method_key_types()
_TRAINING_KEYS = {key: field.rebuild_annotation() for key, field in Training.model_fields.items()}


def _optional(kind: Any) -> Any:
    return kind | None, None


def _choices(kind: Any) -> Any:
    return _optional(Annotated[list[kind], Field(min_length=1)])


Grid = create_model(
    "Grid",
    __doc__="The values to try for any key of the method, and for any training setting.",
    __base__=Section,
    **{key: _choices(kind) for key, kind in (_METHOD_KEYS | _TRAINING_KEYS).items()},
)

if TYPE_CHECKING:
    _WithMethodKeys = WithMoreText
else:
    _WithMethodKeys = create_model(
        "_WithMethodKeys",
        __base__=WithMoreText,
        **{key: _optional(kind) for key, kind in _METHOD_KEYS.items()},
    )


class Episode(_WithMethodKeys):
    """One addition: new languages, or more text for pairs that the model has."""

    init_from: LanguageCode | None = None  # start from the overlay of this language
    name: Name
    method: str = default_method(modular=False).name
    retention: Retention = "exact"
    probe: Training = Training()
    tune: Grid = Grid()  # type: ignore[valid-type]
    search: Literal["each", "shrink"] = "each"  # under shrink, a trial starts from the last
    tolerance: Annotated[float, Field(ge=0)] = 0.3
    seed: Seed | None = None  # for its training; left out, it is the plan's

    @property
    def reverse_run(self) -> Self:
        """The episode that back-translates for this one: its own parallel text, both ways."""
        corpora = [
            corpus.model_copy(update={"directions": None})
            if corpus.train and set(corpus.used_directions) & set(self.back_translated)
            else corpus
            for corpus in self.corpora
        ]
        training = Training(**self.training.given() | self.back_translation.given())
        plain = {
            "monolingual": {},
            "teach": [],
            "continues": False,
            "anchor": False,
            "tune": Grid(),
        }
        named = {"name": f"{self.name}, first run", "corpora": corpora, "training": training}
        return self.model_copy(update=plain | named)

    @property
    def method_class(self) -> type[Method]:
        return METHODS[self.method]

    @property
    def effective_retention(self) -> Retention | None:
        """None under a method that moves old directions to its new weights."""
        return self.retention if self.method_class.retentions else None

    @property
    def method_settings(self) -> dict[str, Setting]:
        """The method's keys that the plan states."""
        stated = {key: getattr(self, key) for key in self.method_class.model_fields}
        return {key: value for key, value in stated.items() if value is not None}

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The keys under `tune`, each with its values."""
        return _axes(self.tune)

    @property
    def candidates(self) -> list[dict[str, Setting]]:
        """The settings of each trial, the largest patch first. They include numeric defaults."""
        method, stated = self.method_class, self.method_settings
        grid: dict[str, list[Any]] = {
            key: [stated.get(key, field.default)]
            for key, field in method.model_fields.items()
            if key in stated or isinstance(field.default, int | float)
        } | self.axes
        combinations = [
            dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())
        ]
        return sorted(combinations, key=lambda trial: [-trial.get(k, 0) for k in method.size_keys])

    @property
    def largest_method(self) -> Method:
        """The method with the settings of its first trial, which has the largest patch."""
        return self.method_class.from_settings(self.candidates[0])

    def training_settings(self, base: Base, pairs: int = 0) -> tuple[Training, Training]:
        """The settings of the probe and of the episode's own phase, with that base's defaults.

        `pairs` is the size of the training text, which sets the budget of one that `continues`.
        """
        (probe, training), given = base.episode_defaults, self.training.given()
        if self.method_class.dense:
            training = training.override({"learning_rate": probe.learning_rate})
        if self.continues and pairs:
            probe, training = (_for_corrections(usual, given, pairs) for usual in (probe, training))
        return probe.override(given, self.probe.given()), training.override(given)

    @field_validator("method")
    @classmethod
    def _is_known(cls, method: str) -> str:
        return find_method(method).name

    @model_validator(mode="after")
    def _suits_its_method(self) -> Self:
        method, keys = self.method, list(self.method_class.model_fields)
        retentions, sizes = self.method_class.retentions, self.method_class.size_keys
        stated = (self.model_fields_set - {"init_from"} | self.axes.keys()) & _METHOD_KEYS.keys()
        stray = sorted(stated.difference(keys))
        if stray == ["init_from"]:
            raise ValueError(f"the trials of {method} share one start; move init_from out of tune")
        if stray:
            has = f"its keys are {', '.join(keys)}" if keys else "it has no keys of its own"
            raise ValueError(f"{method} does not use {stray[0]}, so remove that; {has}")
        if "retention" in self.model_fields_set and self.retention not in retentions:
            does = "prunes nothing" if retentions else "moves every direction to the new weights"
            raise ValueError(f"{method} {does}; remove retention, or choose another method")
        if self.init_from and self.method_class.random_init:
            raise ValueError(f"{method} starts from random weights; remove init_from")
        if self.continues and self.method_class.random_init:
            raise ValueError(f"{method} starts from random weights; remove continues")
        if self.init_from and self.retention == "pruned":
            raise ValueError("a pruned episode continues the one before it; remove init_from")
        if self.search == "shrink" and not self.method_class.fixed_mask:
            raise ValueError(f"{method} has no fixed mask to shrink; remove search")
        if self.search == "shrink" and (other := sorted(self.axes.keys() - {*sizes})):
            raise ValueError(f"shrink tunes only a mask's size; move {other[0]} out of tune")
        for settings in self.candidates:
            self.method_class.from_settings(settings)  # runs the method's own validators
        return self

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


def _for_corrections(usual: Training, given: dict[str, Any], pairs: int) -> Training:
    """Gentler than usual, and only as long as it takes to read the new text a few times."""
    tokens = pairs * TOKENS_PER_PAIR * _CORRECTION_PASSES * (1 + EARLIER_PER_NEW_PAIR)
    batch = min(usual.batch_tokens, max(_SMALLEST_BATCH, tokens // FEWEST_STEPS))
    steps = max(FEWEST_STEPS, math.ceil(tokens / given.get("batch_tokens", batch)))
    budget = {"max_steps": min(steps, usual.max_steps), "batch_tokens": batch}
    return usual.override(budget, {"learning_rate": usual.learning_rate * _CORRECTION_RATE})


def _axes(grid: Section) -> dict[str, list[Any]]:
    return {key: list(dict.fromkeys(values)) for key, values in grid if values is not None}


class Plan(Section):
    """A model: its base, the episodes that follow, and the gate that judges them all."""

    model: Name
    base: Base
    episodes: tuple[Episode, ...] = ()
    gate: Gate = Gate()
    resources: Resources = Resources()
    serve: Serve = Serve()
    seed: Seed = 1

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self._folder

    @property
    def entries(self) -> list[Base | Episode]:
        return [self.base, *self.episodes]

    def entry(self, name: str) -> Base | Episode:
        return next(entry for entry in self.entries if entry.name == name)

    def precision_at(self, name: str) -> Precision:
        """That of the entry's version, for the directions that lose little enough by it."""
        index = [entry.name for entry in self.entries].index(name)
        stated = [entry.precision for entry in self.entries[: index + 1] if entry.precision]
        return stated[-1] if stated else "float32"

    @field_validator("episodes", mode="before")
    @classmethod
    def _default_to_modules(cls, episodes: Any, info: ValidationInfo) -> Any:
        if "base" in info.data and info.data["base"].modular and isinstance(episodes, list):
            default = {"method": default_method(modular=True).name}
            return [default | e if isinstance(e, dict) else e for e in episodes]
        return episodes

    @model_validator(mode="after")
    def _names_differ(self, info: ValidationInfo) -> Self:
        self._folder = (info.context or {}).get("folder", self._folder)
        names = [entry.name for entry in self.entries]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the name {repeated[0]!r} is used twice; rename that episode")
        return self

    @model_validator(mode="after")
    def _retires_its_own_text(self) -> Self:
        names = [entry.name for entry in self.entries]
        for retired in self.gate.retire:
            if retired.partition("/")[0] not in names:
                raise ValueError(
                    f"the gate retires {retired}, but the plan has only {', '.join(names)}"
                )
        return self

    @model_validator(mode="after")
    def _has_old_text_where_needed(self) -> Self:
        for episode in self.episodes[:1]:
            if episode.method_class.needs_old_text and not self.base.corpora:
                raise ValueError(
                    f"{episode.method} protects the directions that have valid text; "
                    "list some under the base's corpora"
                )
        return self
