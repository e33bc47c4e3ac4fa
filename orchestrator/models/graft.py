"""A graft: what one step of a plan adds to a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file

from orchestrator.data.vocabulary import Vocabulary
from orchestrator.languages import Direction
from orchestrator.models.architecture import Architecture
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.plan.methods import Retention
from orchestrator.store.records import Record

WEIGHTS_FILE = "weights.safetensors"


class Header(Record):
    """What a graft is for."""

    architecture: Architecture
    trained: list[Direction]
    retention: Retention | None  # None moves every direction to this graft's weights
    passed_on: bool = True  # if not, later grafts get its new rows and nothing else
    adapters: bool = False
    digest: str = ""  # of the graft's weights, vocabulary and architecture

    @property
    def stands_alone(self) -> bool:
        """Whether it runs on none of the weights that later grafts may prune."""
        return not (self.passed_on or self.adapters)


@dataclass(frozen=True)
class Graft:
    """One folder of a lineage: the base's weights, or an episode's patch."""

    folder: Path
    header: Header
    vocabulary: Vocabulary


def weights_of(grafts: Sequence[Graft], own: Graft | None) -> Weights:
    weights = load_file(grafts[0].folder / WEIGHTS_FILE)
    for graft in grafts[1:]:
        patch = Patch.load(graft.folder)
        counts = graft.header.passed_on or graft is own
        weights = (patch if counts else Patch(rows=patch.rows)).apply(weights)
    return weights
