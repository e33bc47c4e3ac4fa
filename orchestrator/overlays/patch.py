"""An overlay's tensors, stored as their difference from the weights that it was trained on."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from orchestrator.families.adapters import without_effect
from orchestrator.families.weights import Masks, Weights, save_weights, with_entries
from orchestrator.overlays.changes import Change, load_changes, save_changes
from orchestrator.overlays.modules import Module

MASK_FILE = "mask.safetensors"
VALUES_FILE = "values.safetensors"
CHANGES_FILE = "changes.safetensors"


@dataclass(frozen=True)
class Patch:
    """What an episode changed in the weights that it started from, here called the parent's.

    It has new values at masked places of matrices, new embedding rows, and changed tensors.
    """

    masks: Masks = field(default_factory=dict)
    values: Weights = field(default_factory=dict)  # flat, in row-major order of the mask
    rows: Weights = field(default_factory=dict)  # to go below each of the parent's token tables
    changes: dict[str, Change] = field(default_factory=dict)  # made after the rows are added
    modules: dict[Module, Weights] = field(default_factory=dict)  # views load these one by one

    @classmethod
    def take(cls, weights: Weights, masks: Masks, old_rows: Mapping[str, int]) -> "Patch":
        """From trained weights: the masked entries, and each table's rows after its old ones."""
        values = {name: weights[name][mask] for name, mask in masks.items()}
        return cls(masks, values, {name: weights[name][n:].clone() for name, n in old_rows.items()})

    @property
    def change_bytes(self) -> int:
        return sum(t.nbytes for change in self.changes.values() for t in vars(change).values())

    def apply(self, parent: Weights) -> Weights:
        patched = {n: with_entries(parent[n], m, self.values[n]) for n, m in self.masks.items()}
        grown = {n: torch.cat([parent[n], r.to(parent[n].dtype)]) for n, r in self.rows.items()}
        weights = parent | patched | grown
        return weights | {n: change.applied(n, weights) for n, change in self.changes.items()}

    def scaled(self, scale: float, parent: Weights) -> "Patch":
        """With its difference from the parent multiplied by `scale`. New rows stay as they are."""
        values = {
            name: parent[name][mask].float().lerp(self.values[name].float(), scale)
            for name, mask in self.masks.items()
        }
        adapters = {
            name: without_effect(name, change.applied(name, parent))
            for name, change in self.changes.items()
            if name not in parent
        }
        old = parent | adapters
        changes = {name: change.scaled(scale, old[name]) for name, change in self.changes.items()}
        return replace(self, values=values, changes=changes)

    def save(self, folder: Path) -> None:
        save_weights(self.values | self.rows, folder / VALUES_FILE)
        packed = {n: torch.from_numpy(np.packbits(m.numpy())) for n, m in self.masks.items()}
        shapes = {f"{n}:shape": torch.tensor(m.shape) for n, m in self.masks.items()}
        save_weights(packed | shapes, folder / MASK_FILE)
        if self.changes:
            save_changes(self.changes, folder / CHANGES_FILE)
        for module, weights in self.modules.items():
            save_weights(weights, folder / module.file)

    @classmethod
    def load(cls, folder: Path) -> "Patch":
        masks, stored = load_masks(folder), load_file(folder / VALUES_FILE)
        values = {name: stored.pop(name) for name in masks}
        changes = folder / CHANGES_FILE
        return cls(masks, values, stored, load_changes(changes) if changes.exists() else {})


def load_masks(folder: Path) -> Masks:
    return dict(each_mask(folder))


def each_mask(folder: Path) -> Iterator[tuple[str, Tensor]]:
    """Unpacks one mask at a time, since all of them take a byte for each weight of the model."""
    stored = load_file(folder / MASK_FILE)
    for name in (key for key in stored if not key.endswith(":shape")):
        shape = stored[f"{name}:shape"].tolist()
        bits = np.unpackbits(stored[name].numpy(), count=math.prod(shape))
        yield name, torch.from_numpy(bits).bool().view(shape)


def pruned_percent(masks: Masks) -> float:
    """The share of the prunable weights that the masks cover: the paper's rho."""
    prunable = sum(mask.numel() for mask in masks.values())
    return 100 * sum(int(mask.sum()) for mask in masks.values()) / max(1, prunable)
