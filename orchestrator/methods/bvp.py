"""Blind variation-based pruning (Liu et al., EMNLP 2023, section 3 and appendix B).

A probe is fine-tuned on the new text. In each matrix, the episode then takes over the weights
that are both among the a% smallest in the parent and among the b% that the probe moved most.
"""

import torch
from torch import Tensor

from orchestrator.models.patch import Patch
from orchestrator.models.weights import EMBEDDING, Masks, Weights, is_norm, matrices
from orchestrator.training.optimizer import Trainable


def probe_trainable(weights: Weights, old_rows: int) -> Trainable:
    """Everything but the norms and the old embedding rows."""
    return {name: None for name in weights if not is_norm(name)} | _new_rows(weights, old_rows)


def select(parent: Weights, probe: Weights, a: float, b: float) -> Patch:
    """The weights that the episode takes over and the new rows, both with the probe's values."""
    masks = {
        name: _lowest(old.abs(), a) & _lowest(-(probe[name] - old).abs(), b)
        for name, old in matrices(parent).items()
    }
    return Patch.take(probe, masks, old_rows=len(parent[EMBEDDING]))


def masked_trainable(weights: Weights, masks: Masks, old_rows: int) -> Trainable:
    """Only what `select` chose."""
    return masks | _new_rows(weights, old_rows)


def _new_rows(weights: Weights, old_rows: int) -> Masks:
    embedding = weights[EMBEDDING]
    return {EMBEDDING: (torch.arange(len(embedding)) >= old_rows)[:, None].expand_as(embedding)}


def _lowest(scores: Tensor, percent: float) -> Tensor:
    """Exactly `percent` of the entries, rounded down. Of equal scores, the earlier ones."""
    flat = scores.flatten()
    count = int(len(flat) * percent / 100)
    if count == 0:
        return torch.zeros_like(scores, dtype=torch.bool)
    threshold = flat.kthvalue(count).values
    below, tied = flat < threshold, flat == threshold
    return (below | tied & (tied.cumsum(0) <= count - below.sum())).view_as(scores)
