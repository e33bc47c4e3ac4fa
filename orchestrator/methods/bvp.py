"""Blind variation-based pruning (Liu et al., EMNLP 2023, section 3 and appendix B).

A probe is fine-tuned on the new text. In each matrix, the episode then takes over the weights
that are both among the a% smallest in the parent and among the b% that the probe moved most.
"""

import torch
from torch import Tensor

from orchestrator.models.architecture import Architecture
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Masks, Weights
from orchestrator.training.optimizer import Trainable


def probe_trainable(architecture: Architecture, weights: Weights, old_rows: int) -> Trainable:
    """Everything but the norms and the old embeddings."""
    layers = {name: None for name in weights if architecture.is_linear(name)}
    return layers | _new_rows(architecture, weights, old_rows)


def select(
    architecture: Architecture, parent: Weights, probe: Weights, a: float, b: float
) -> Patch:
    """The weights that the episode takes over and the new rows, both with the probe's values."""
    masks = {
        name: _lowest(old.abs(), a) & _lowest(-(probe[name] - old).abs(), b)
        for name, old in parent.items()
        if architecture.is_linear(name) and old.ndim == 2
    }
    return Patch.take(probe, masks, {name: len(parent[name]) for name in architecture.tables})


def masked_trainable(
    architecture: Architecture, weights: Weights, masks: Masks, old_rows: int
) -> Trainable:
    """Only what `select` chose."""
    return masks | _new_rows(architecture, weights, old_rows)


def _new_rows(architecture: Architecture, weights: Weights, old_rows: int) -> Masks:
    return {
        name: (torch.arange(len(weights[name])) >= old_rows)[:, None].expand_as(weights[name])
        for name in architecture.tables
    }


def _lowest(scores: Tensor, percent: float) -> Tensor:
    """Exactly `percent` of the entries, rounded down. Of equal scores, the earlier ones."""
    flat = scores.flatten()
    count = int(len(flat) * percent / 100)
    if count == 0:
        return torch.zeros_like(scores, dtype=torch.bool)
    threshold = flat.kthvalue(count).values
    below, tied = flat < threshold, flat == threshold
    return (below | tied & (tied.cumsum(0) <= count - below.sum())).view_as(scores)
