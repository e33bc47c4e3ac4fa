"""Weights as plain tensors under transformers' names. A tied tensor appears once."""

from torch import Tensor

Weights = dict[str, Tensor]
Masks = dict[str, Tensor]  # boolean, each in the shape of its weight
