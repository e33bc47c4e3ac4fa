"""An overlay: what one episode learned. The base is stored in the same way."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from orchestrator.families.architecture import Architecture
from orchestrator.languages import Direction
from orchestrator.plan.settings import ADDED, Retention
from orchestrator.store.records import Record
from orchestrator.vocabulary.vocabulary import Vocabulary

WEIGHTS_FILE = "weights.safetensors"


class Header(Record):
    """What an overlay was trained for, and on top of what."""

    architecture: Architecture
    trained: list[Direction]
    retention: Retention | None  # None: it takes over the directions of the weights it started from
    built_on: list[str] | None = ADDED  # the digests of the overlays below it, the base first
    chained: bool = Field(default=False, exclude=True)  # see `store/upgrade.py`
    passed_on: bool = True  # if not, a chained overlay inherits only its new embedding rows
    adapters: bool = False  # whether its network has adapters, its own or from an overlay below
    # The trained directions that were also trained to keep their translations of general text.
    anchored: list[Direction] | None = ADDED
    digest: str = ""  # a hash of its weights, vocabulary and architecture

    @property
    def stands_alone(self) -> bool:
        """Whether it replaced every weight, so that later overlays have none of it to prune."""
        return not (self.passed_on or self.adapters)


@dataclass(frozen=True)
class Overlay:
    """One folder of a lineage: the base's weights, or an episode's patch."""

    folder: Path
    header: Header
    vocabulary: Vocabulary  # its own tokens and those of the overlays below it
