"""Model sizes and training settings, with the defaults that suit each size."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

Count = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Percent = Annotated[float, Field(gt=0, le=100)]
NonNegative = Annotated[float, Field(ge=0)]
# What old directions run on after an episode: their old weights, or those with its mask zeroed.
Retention = Literal["exact", "pruned"]


# The default of a key added after the first release. While unset, it enters no stage's hash.
ADDED: Any = Field(None, exclude_if=lambda value: value is None)


class Section(BaseModel):
    """A part of a plan: immutable, and strict about its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _has_no_thousands_dot(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        """Refuse a whole number such as `10.000`, which pydantic would read as 10."""
        value = validate(given)
        lists = isinstance(given, list) and isinstance(value, list | tuple)
        for text, number in zip(given, value, strict=False) if lists else [(given, value)]:
            if isinstance(number, int) and re.fullmatch(r"[1-9]\d{0,2}\.000", str(text)):
                raise ValueError(f"{text} is ambiguous; write {number} or {number}000")
        return value


class Dimensions(Section):
    """The shape of the Transformer. What is left out is as in `tiny`."""

    encoder_layers: Count = 3
    decoder_layers: Count = 2
    width: Annotated[Count, Field(ge=4, multiple_of=2)] = 256
    feed_forward: Count = 1024
    heads: Count = 4

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        return self


class Training(Section):
    """One training phase. These defaults are those of `tiny`; see `Preset`."""

    max_steps: Annotated[int, Field(ge=0)] = 4000
    batch_tokens: Count = 1000
    learning_rate: Annotated[float, Field(gt=0)] = 2e-3
    warmup_steps: Annotated[int, Field(ge=0)] | None = None
    schedule: Literal["linear", "inverse_sqrt"] = "linear"
    label_smoothing: Share = 0.1
    dropout: Share = 0.0
    sampling: Literal["proportional", "round_robin"] | None = ADDED
    temperature: Annotated[float, Field(gt=0)] = 5.0
    validate_every: Count | None = None
    patience: Count = 10

    @property
    def warmup(self) -> float:
        """The number of steps until the learning rate peaks."""
        return min(4000, self.max_steps / 10) if self.warmup_steps is None else self.warmup_steps

    @property
    def interval(self) -> int:
        """The number of steps between validations."""
        return self.validate_every or min(1000, max(1, self.max_steps // 10))

    def rate_at(self, step: int) -> float:
        """The learning rate at a step, counted from 1: a linear rise, and then a decay."""
        warmup = max(1, self.warmup)
        if step <= warmup:
            factor = step / warmup
        elif self.schedule == "inverse_sqrt":
            factor = math.sqrt(warmup / step)
        else:
            factor = (self.max_steps + 1 - step) / (self.max_steps + 1 - warmup)
        return self.learning_rate * factor

    def shortened(self) -> "Training":
        """The settings for `search: shrink`, with a fifth of the steps and of the validations."""
        steps = math.ceil(self.max_steps / 5)
        warmup = self.warmup_steps and self.warmup_steps // 5
        return self.override(
            {"max_steps": steps, "warmup_steps": warmup, "validate_every": self.interval}
        )

    def given(self) -> dict[str, Any]:
        """The settings that were spelled out, as opposed to defaulted."""
        return self.model_dump(exclude_unset=True)

    def override(self, *layers: dict[str, Any]) -> "Training":
        """A copy of these settings, updated by each of the dicts in turn."""
        settings = self.model_dump()
        for layer in layers:
            settings |= layer
        return Training(**settings)


@dataclass(frozen=True)
class Preset:
    """A named size, and how a model of that size trains unless the plan says otherwise."""

    dimensions: Dimensions
    vocabulary_size: int
    base: Training
    probe: Training
    masked: Training


def _large(width: int, vocabulary_size: int, dropout: float, rate: float) -> Preset:
    base = Training(
        max_steps=100_000,
        batch_tokens=8192,
        learning_rate=rate,
        schedule="inverse_sqrt",
        dropout=dropout,
    )
    dimensions = Dimensions(
        encoder_layers=6, decoder_layers=6, width=width, feed_forward=4 * width, heads=width // 64
    )
    probe = base.override({"max_steps": 10_000})
    masked = base.override({"max_steps": 30_000, "learning_rate": 2 * rate})
    return Preset(dimensions, vocabulary_size, base, probe, masked)


PRESETS = {
    "tiny": Preset(
        Dimensions(),
        vocabulary_size=6000,
        base=Training(),
        probe=Training(max_steps=800),
        masked=Training(max_steps=2500, learning_rate=5e-3),
    ),
    "base": _large(width=512, vocabulary_size=32_000, dropout=0.1, rate=7e-4),
    "big": _large(width=1024, vocabulary_size=64_000, dropout=0.3, rate=5e-4),
}


# Episodes on a pretrained base. Their rates hold for weights of usual size; see `MaskedAdam`.
PRETRAINED_PROBE = Training(max_steps=2000, batch_tokens=2048, learning_rate=2e-4, dropout=0.1)
PRETRAINED_MASKED = PRETRAINED_PROBE.override({"max_steps": 10_000, "learning_rate": 5e-4})


def nearest_preset(dimensions: Dimensions) -> Preset:
    """The preset whose width is closest, which lends its defaults to explicit dimensions."""
    return min(PRESETS.values(), key=lambda p: abs(p.dimensions.width - dimensions.width))
