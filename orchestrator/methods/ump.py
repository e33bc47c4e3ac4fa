"""Uniform magnitude-based pruning."""

from torch import Tensor

from orchestrator.methods.division import Division
from orchestrator.methods.ranking import highest, lowest


class Ump(Division):
    """The same share of each matrix: of the a% smallest, those that are largest in the probe."""

    def mask(self, old: Tensor, probe: Tensor) -> Tensor:
        return highest(probe.abs(), self.knobs.share, among=lowest(old.abs(), self.knobs.a))
