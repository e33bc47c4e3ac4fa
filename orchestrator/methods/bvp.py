"""Blind variation-based pruning: the paper's own choice."""

from torch import Tensor

from orchestrator.methods.division import Division
from orchestrator.methods.ranking import highest, lowest


class Bvp(Division):
    """What is both among the a% smallest in the parent and the b% that the probe moved most."""

    def mask(self, old: Tensor, probe: Tensor) -> Tensor:
        return lowest(old.abs(), self.knobs.a) & highest((probe - old).abs(), self.knobs.b)
