"""The entries of a plan: what the base and the episodes have in common, and the base itself."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from orchestrator.languages import Direction
from orchestrator.plan.corpora import CorpusSpec, Location, non_sharing
from orchestrator.plan.settings import (
    ADDED,
    PRESETS,
    PRETRAINED_MASKED,
    PRETRAINED_PROBE,
    Count,
    Dimensions,
    Section,
    Training,
    nearest_preset,
)
from orchestrator.precision import Precision
from orchestrator.store.files import expand_home

_HUB_ID = r"\w[\w.-]*(/\w[\w.-]*)?"


def _is_expression(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


class PlanEntry(Section):
    """The base or an episode. Each makes one version of the model."""

    non_sharing: bool = False
    corpora: list[CorpusSpec]
    vocabulary_size: Count | None = None
    training: Training = Training()
    precision: Precision | None = None  # left out, it is as in the entry before
    protect: list[Annotated[str, AfterValidator(_is_expression)]] = []  # from this version on
    memory: bool = False  # its version carries the pairs of `train` as a translation memory
    # Names its version in the store, so that its paths are not read; see `episode/recipes.py`.
    stored: str | None = ADDED

    @property
    def trained(self) -> list[Direction]:
        """The directions that it trains, in the plan's order."""
        return self.parallel

    @property
    def parallel(self) -> list[Direction]:
        """The directions for which its corpora have training text."""
        return list(
            dict.fromkeys(
                direction for c in self.corpora if c.train for direction in c.used_directions
            )
        )

    @property
    def languages(self) -> list[str]:
        """The languages that have training text."""
        return list(dict.fromkeys(code for direction in self.trained for code in direction))

    def renamed(self, find: Callable[[str], str | None]) -> Self:
        return self.model_copy(update={"corpora": [c.renamed(find) for c in self.corpora]})

    @field_validator("corpora")
    @classmethod
    def _divide(cls, corpora: list[CorpusSpec], info: ValidationInfo) -> list[CorpusSpec]:
        return non_sharing(corpora) if info.data.get("non_sharing") else corpora


class Base(PlanEntry):
    """The first version: a pretrained checkpoint, or trained from parallel text."""

    corpora: list[CorpusSpec] = Field(default_factory=list)
    pretrained: Location | None = None
    revision: str | None = None
    prompt: str | None = None
    architecture: Literal["shared", "m2"] = "shared"
    size: Dimensions = Dimensions()
    init_std: Annotated[float, Field(gt=0)] | None = None
    length_penalty: Annotated[float, Field(gt=0, le=3)] | None = ADDED

    @property
    def name(self) -> str:
        return "base"

    @property
    def modular(self) -> bool:
        return self.architecture == "m2"

    @property
    def pieces(self) -> int:
        """The size of the joint vocabulary or, in a modular base, of each language's."""
        usual = nearest_preset(self.size).vocabulary_size
        return self.vocabulary_size or (usual // 2 if self.modular else usual)

    @property
    def initial_std(self) -> float | None:
        """The standard deviation of the initial weights. At the usual 0.02, M2 learns slowly."""
        return self.init_std or (self.size.width**-0.5 if self.modular else None)

    @property
    def settings(self) -> Training:
        return nearest_preset(self.size).base.override(self._sampling, self.training.given())

    @property
    def _sampling(self) -> dict[str, Any]:
        """Settings against up-sampling in a modular base, whose modules it would unbalance."""
        return {"temperature": 1} if self.modular else {}

    @property
    def episode_defaults(self) -> tuple[Training, Training]:
        """The default settings of an episode's probe and of its own training phase."""
        if self.pretrained:
            return PRETRAINED_PROBE, PRETRAINED_MASKED
        preset = nearest_preset(self.size)
        return preset.probe.override(self._sampling), preset.masked.override(self._sampling)

    def local_checkpoint(self, folder: Path) -> Path | None:
        """Where `pretrained` lies, unless it is a hub id."""
        if self.pretrained is None:
            return None
        path = folder / expand_home(self.pretrained)
        return path if path.exists() or not re.fullmatch(_HUB_ID, self.pretrained) else None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.pretrained and self.trained:
            raise ValueError("a pretrained base is not trained; move train into an episode")
        if not (self.pretrained or self.trained):
            raise ValueError("no corpus has a train path, and pretrained is not given")
        if self.pretrained and self.modular:
            raise ValueError("a pretrained checkpoint is a shared model; remove architecture")
        from_scratch = {"size", "init_std", "training", "vocabulary_size"}
        misplaced = from_scratch if self.pretrained else {"revision", "prompt"}
        if stray := sorted(self.model_fields_set & misplaced):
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
