"""The methods that a plan may name, and the keys that each of them reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from orchestrator.plan.corpora import LanguageCode
from orchestrator.plan.settings import ADDED, Count, Percent, Section

Retention = Literal["exact", "pruned"]
Start = Literal["transfer", "copy", "random"]


class Knobs(Section):
    """The keys of all methods."""

    a: Percent = 25
    b: Percent = 25
    ratio: Percent | None = None
    init: Start = "transfer"
    row_init: Start = "transfer"
    rank: Count | None = None
    bits: Annotated[int, Field(ge=1, le=8)] = 2
    strength: Annotated[float, Field(ge=0)] | None = None
    pseudo_sentences: Count = 20_000
    init_from: LanguageCode | None = ADDED

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{key: value for key, value in settings.items() if key in cls.model_fields})

    @property
    def share(self) -> float:
        """The percentage of the matrices' weights to train: about what BVP's two sets share."""
        return self.ratio or self.a * self.b / 100


@dataclass(frozen=True)
class Traits:
    keys: tuple[str, ...]
    retentions: tuple[Retention, ...]  # none, if every direction moves to the new weights
    dense: bool = False  # it trains every weight, and so at the probe's lower rate
    strength: float | None = None  # its default
    protects: bool = True  # it aims to keep the old directions, so forgetting counts against it


_SHARE = ("a", "b", "ratio")
_STARTS = ("init", "row_init")
_BOTH: tuple[Retention, ...] = ("exact", "pruned")

TRAITS = {
    "bvp": Traits(("a", "b", *_STARTS), _BOTH),
    "ump": Traits((*_SHARE, *_STARTS), _BOTH),
    "uvp": Traits((*_SHARE, *_STARTS), _BOTH),
    "old-only": Traits((*_SHARE, *_STARTS), _BOTH),
    "new-only": Traits((*_SHARE, *_STARTS), _BOTH),
    "pte": Traits(_SHARE, _BOTH),
    "gradual": Traits(_SHARE, _BOTH),
    "lora": Traits((*_SHARE, "rank"), ("exact",)),
    "adapter": Traits((*_SHARE, "rank"), ("exact",)),
    "delta": Traits(("bits",), ("exact",), dense=True),
    "embeddings": Traits((), ("exact",)),
    "scratch": Traits((), ("exact",), dense=True),
    "finetune": Traits((), (), dense=True, protects=False),
    "replay": Traits(("pseudo_sentences",), (), dense=True),
    "l2": Traits(("strength",), (), dense=True, strength=0.1),
    "ewc": Traits(("strength",), (), dense=True, strength=0.1),
    "lfr": Traits(("strength",), (), dense=True, strength=1.0),
    "modules": Traits(("init_from",), ("exact",), dense=True),
}
