"""The ways in which a patch may change a whole tensor."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from orchestrator.models.weights import Weights, save_weights

# By bits: the distance between even levels that serves a unit Gaussian best (Max 1960).
_LEVEL_DISTANCE = {1: 1.596, 2: 0.996, 3: 0.586, 4: 0.335, 5: 0.188, 6: 0.104, 7: 0.057, 8: 0.031}


@dataclass(frozen=True)
class Whole:
    value: Tensor

    def applied(self, name: str, weights: Weights) -> Tensor:
        return self.value


@dataclass(frozen=True)
class LowRank:
    left: Tensor
    right: Tensor

    def applied(self, name: str, weights: Weights) -> Tensor:
        return weights[name] + self.left @ self.right


@dataclass(frozen=True)
class Quantised:
    """A difference for the first rows of a matrix, in even levels around zero."""

    planes: Tensor  # by bit, by row: the levels' numbers, packed
    scales: Tensor  # for each row, the distance between levels

    @classmethod
    def of(cls, difference: Tensor, bits: int) -> Self:
        levels, scales = quantise(difference, bits)
        numbers = (levels + (2**bits - 1) / 2).byte().numpy()
        planes = [np.packbits(numbers >> bit & 1, axis=1) for bit in range(bits)]
        return cls(torch.from_numpy(np.stack(planes)), scales)

    def applied(self, name: str, weights: Weights) -> Tensor:
        weight = weights[name].clone()
        planes = np.unpackbits(self.planes.numpy(), axis=2, count=weight.shape[1])
        numbers = torch.from_numpy(sum(plane << bit for bit, plane in enumerate(planes)))
        weight[: len(numbers)] += (numbers - (2 ** len(planes) - 1) / 2) * self.scales
        return weight


Change = Whole | LowRank | Quantised
_KINDS: dict[str, type[Change]] = {"whole": Whole, "low_rank": LowRank, "quantised": Quantised}


def quantise(difference: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    """Levels such as ±0.5 and ±1.5, and a column of scales. An unchanged row has scale 0."""
    scales = difference.norm(dim=1, keepdim=True) * (
        _LEVEL_DISTANCE[bits] / difference.shape[1] ** 0.5
    )
    half = 2 ** (bits - 1)
    return (difference / scales.clamp(min=1e-30)).floor_().clamp_(-half, half - 1).add_(0.5), scales


def save_changes(changes: dict[str, Change], path: Path) -> None:
    kinds = {kind: label for label, kind in _KINDS.items()}
    tensors = {
        f"{name}:{kinds[type(change)]}:{part}": tensor.contiguous()
        for name, change in changes.items()
        for part, tensor in vars(change).items()
    }
    save_weights(tensors, path)


def load_changes(path: Path) -> dict[str, Change]:
    parts: dict[tuple[str, str], Weights] = defaultdict(dict)
    for key, tensor in load_file(path).items():
        name, kind, part = key.split(":")
        parts[name, kind][part] = tensor
    return {name: _KINDS[kind](**tensors) for (name, kind), tensors in parts.items()}
