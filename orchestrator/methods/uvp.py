"""Uniform variation-based pruning."""

from torch import Tensor

from orchestrator.methods.division import Division
from orchestrator.methods.ranking import highest, lowest


class Uvp(Division):
    """The same share of each matrix: of the a% smallest, those that the probe moved most."""

    def mask(self, old: Tensor, probe: Tensor) -> Tensor:
        return highest((probe - old).abs(), self.knobs.share, among=lowest(old.abs(), self.knobs.a))
