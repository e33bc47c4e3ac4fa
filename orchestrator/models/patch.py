"""An episode's weights, stored as their difference from the parent's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from orchestrator.models.weights import Masks, Weights, save_weights

MASK_FILE = "mask.safetensors"
VALUES_FILE = "values.safetensors"


@dataclass(frozen=True)
class Patch:
    """New values at the masked places of the parent's matrices, and new embedding rows."""

    masks: Masks
    values: Weights  # flat, in row-major order of the mask
    rows: Weights  # to go below each of the parent's token tables

    @classmethod
    def take(cls, weights: Weights, masks: Masks, old_rows: Mapping[str, int]) -> "Patch":
        values = {name: weights[name][mask] for name, mask in masks.items()}
        return cls(masks, values, {name: weights[name][n:].clone() for name, n in old_rows.items()})

    def apply(self, parent: Weights) -> Weights:
        patched = {n: parent[n].masked_scatter(m, self.values[n]) for n, m in self.masks.items()}
        return parent | patched | {n: torch.cat([parent[n], rows]) for n, rows in self.rows.items()}

    def save(self, folder: Path) -> None:
        save_weights(self.values | self.rows, folder / VALUES_FILE)
        packed = {n: torch.from_numpy(np.packbits(m.numpy())) for n, m in self.masks.items()}
        shapes = {f"{n}:shape": torch.tensor(m.shape) for n, m in self.masks.items()}
        save_weights(packed | shapes, folder / MASK_FILE)

    @classmethod
    def load(cls, folder: Path) -> "Patch":
        masks, stored = load_masks(folder), load_file(folder / VALUES_FILE)
        values = {name: stored.pop(name) for name in masks}
        return cls(masks, values, rows=stored)


def load_masks(folder: Path) -> Masks:
    stored = load_file(folder / MASK_FILE)
    masks = {}
    for name in (key for key in stored if not key.endswith(":shape")):
        shape = stored[f"{name}:shape"].tolist()
        bits = np.unpackbits(stored[name].numpy(), count=math.prod(shape))
        masks[name] = torch.from_numpy(bits).bool().view(shape)
    return masks


def pruned_percent(masks: Masks) -> float:
    """The share of the prunable weights that the masks cover: the paper's rho."""
    return 100 * sum(int(m.sum()) for m in masks.values()) / sum(m.numel() for m in masks.values())
