"""An output layer with the same probabilities, which loses less to int8.

int8 rounds each vector to 255 levels of its largest entry. A few features of a decoder's output
can be a hundred times the usual size, which leaves the others a level or two. Scale is therefore
moved from the last norm into the layer's columns, as in SmoothQuant (Xiao et al., 2023), but
judged by the norm's own weights, so that no text is needed.
"""

from typing import NamedTuple

import torch
from torch import Tensor

_TINY = 1e-6


class NormedOutput(NamedTuple):
    """The logits are `rows @ (gain * normalised + shift)`."""

    gain: Tensor
    shift: Tensor
    rows: Tensor

    def balanced(self) -> "NormedOutput":
        # What all rows have in common moves all logits alike, and only uses up levels.
        spread, common = torch.std_mean(self.rows, dim=0)
        size = torch.hypot(self.gain, self.shift)
        scale = (size.clamp_min(_TINY) / spread.clamp_min(_TINY)).sqrt()
        return NormedOutput(self.gain / scale, self.shift / scale, (self.rows - common).mul_(scale))
