"""Weights as plain tensors under transformers' names. A tied tensor appears once."""

import os
import re
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from orchestrator.precision import Precision

Weights = dict[str, Tensor]
Masks = dict[str, Tensor]  # boolean, each in the shape of its weight


def dtype_of(precision: Precision) -> torch.dtype:
    """int8 is CTranslate2's own, which makes it of float32."""
    dtype: torch.dtype = torch.float32 if precision == "int8" else getattr(torch, precision)
    return dtype


def with_entries(weight: Tensor, mask: Tensor, entries: Tensor) -> Tensor:
    """A copy of `weight`, in its own type, with the flat `entries` at the places of `mask`."""
    return weight.index_put((mask,), entries.to(weight.dtype))


def save_weights(weights: Weights, path: Path, metadata: dict[str, str] | None = None) -> None:
    """A full disk raises `OSError` here, as it does for every other file."""
    try:
        save_file(weights, path, metadata)
    except SafetensorError as error:
        if code := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from None
        raise
