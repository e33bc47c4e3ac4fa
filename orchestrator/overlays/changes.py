"""The ways in which an overlay may change a whole tensor: replace it, or add a difference."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from orchestrator.families.weights import Weights, save_weights

# For each number of bits, the distance between levels that suits a unit Gaussian best (Max 1960).
_LEVEL_DISTANCE = {1: 1.596, 2: 0.996, 3: 0.586, 4: 0.335, 5: 0.188, 6: 0.104, 7: 0.057, 8: 0.031}
# For each byte its eight bits, one to a byte, read as a single 64-bit number.
_UNPACKED = torch.from_numpy(np.unpackbits(np.arange(256, dtype=np.uint8))).view(torch.int64)


@dataclass(frozen=True)
class Whole:
    """A tensor that replaces the old one, or that the network did not have."""

    value: Tensor

    def applied(self, name: str, weights: Weights) -> Tensor:
        return self.value

    def scaled(self, scale: float, old: Tensor) -> "Whole":
        """Rows that the `old` tensor lacks stay as they are."""
        value = self.value.clone()
        value[: len(old)].lerp_(old.to(value.dtype), 1 - scale)
        return Whole(value)


@dataclass(frozen=True)
class LowRank:
    """LoRA's difference, as its two factors."""

    left: Tensor
    right: Tensor

    def add_to(self, weight: Tensor) -> Tensor:
        return weight.add_(self.left @ self.right)

    def scaled(self, scale: float, old: Tensor) -> "LowRank":
        return LowRank(self.left * scale, self.right)

    def applied(self, name: str, weights: Weights) -> Tensor:
        return self.add_to(weights[name].clone())


@dataclass(frozen=True)
class Quantised:
    """A difference for the first rows of a matrix, in even levels around zero."""

    planes: Tensor  # [bit, row, column // 8]: that bit of each weight's level, eight to a byte
    scales: Tensor  # for each row, the distance between levels

    @classmethod
    def of(cls, difference: Tensor, bits: int) -> Self:
        levels, scales = quantise(difference, bits)
        numbers = (levels + (2**bits - 1) / 2).byte().numpy()
        planes = [np.packbits(numbers >> bit & 1, axis=1) for bit in range(bits)]
        return cls(torch.from_numpy(np.stack(planes)), scales)

    def add_to(self, weight: Tensor) -> Tensor:
        bits, rows, _ = self.planes.shape
        unpacked = _UNPACKED.to(weight.device).index_select(0, self.planes.flatten().int())
        numbers, *higher = unpacked.view(bits, rows, -1)
        for bit, plane in enumerate(higher, 1):  # each 64-bit sum adds eight numbers at once
            numbers.add_(plane, alpha=1 << bit)
        levels = numbers.view(torch.uint8)[:, : weight.shape[1]].float().sub_((2**bits - 1) / 2)
        weight[:rows] += levels.mul_(self.scales)
        return weight

    def scaled(self, scale: float, old: Tensor) -> "Quantised":
        return Quantised(self.planes, self.scales * scale)

    def applied(self, name: str, weights: Weights) -> Tensor:
        return self.add_to(weights[name].clone())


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


def whole_key(name: str) -> str:
    """The key under which `save_changes` stores the value of a `Whole` change."""
    return f"{name}:whole:value"


def load_changes(path: Path) -> dict[str, Change]:
    parts: dict[tuple[str, str], Weights] = defaultdict(dict)
    for key, tensor in load_file(path).items():
        name, kind, part = key.split(":")
        parts[name, kind][part] = tensor
    return {name: _KINDS[kind](**tensors) for (name, kind), tensors in parts.items()}
