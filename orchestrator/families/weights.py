"""Weights as plain tensors under transformers' names. A tied tensor appears once."""

import os
import re
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

Weights = dict[str, Tensor]
Masks = dict[str, Tensor]  # boolean, each in the shape of its weight


def save_weights(weights: Weights, path: Path, metadata: dict[str, str] | None = None) -> None:
    """A full disk raises `OSError` here, as it does for every other file."""
    try:
        save_file(weights, path, metadata)
    except SafetensorError as error:
        if code := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from None
        raise
