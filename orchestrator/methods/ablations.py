"""Each of the two importances alone, as in the paper's table 3."""

from torch import Tensor

from orchestrator.methods.division import Division
from orchestrator.methods.pte import Pte
from orchestrator.methods.ranking import highest


class OldOnly(Pte):
    """PTE's mask, started from the probe as BVP's is."""

    probed = True


class NewOnly(Division):
    """What the probe moved most, however much the old directions need it."""

    def mask(self, old: Tensor, probe: Tensor) -> Tensor:
        return highest((probe - old).abs(), self.knobs.share)
