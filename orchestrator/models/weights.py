"""Weights as plain named tensors, in the names of transformers' M2M-100."""

from torch import Tensor

Weights = dict[str, Tensor]
Masks = dict[str, Tensor]  # boolean, each in the shape of its weight

EMBEDDING = "model.shared.weight"
MAX_POSITIONS = 1024


def is_norm(name: str) -> bool:
    return "layer_norm" in name


def matrices(weights: Weights) -> Weights:
    """The attention and feed-forward matrices: all that may be pruned."""
    return {name: w for name, w in weights.items() if w.ndim == 2 and name != EMBEDDING}
