"""Prune, then expand (Gu et al. 2021), without the distillation that needs the old text."""

from torch import Tensor

from orchestrator.methods.division import Division
from orchestrator.methods.ranking import lowest


class Pte(Division):
    """The smallest weights of each matrix. It needs no probe."""

    probed = False

    def mask(self, old: Tensor, probe: Tensor) -> Tensor:
        return lowest(old.abs(), self.knobs.share)
