"""An exact share of a tensor's entries, by score."""

import torch
from torch import Tensor


def lowest(scores: Tensor, percent: float) -> Tensor:
    """Exactly `percent` of the entries, rounded down. Of equal scores, the earlier ones."""
    flat = scores.flatten()
    count = int(len(flat) * percent / 100)
    if count == 0:
        return torch.zeros_like(scores, dtype=torch.bool)
    threshold = flat.kthvalue(count).values
    below, tied = flat < threshold, flat == threshold
    return (below | tied & (tied.cumsum(0) <= count - below.sum())).view_as(scores)


def highest(scores: Tensor, percent: float, among: Tensor | None = None) -> Tensor:
    """`percent` is of all entries, even where only those `among` a mask may be taken."""
    return lowest(-scores if among is None else torch.where(among, -scores, torch.inf), percent)
