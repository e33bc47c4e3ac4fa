"""Bottleneck adapters (Bapna and Firat 2019): a small residual network after each layer."""

from typing import Any

import torch
from torch import Tensor, nn

from orchestrator.families.architecture import Architecture
from orchestrator.families.weights import Weights

_ATTRIBUTE = "adapter"


class _Adapter(nn.Module):
    """The up-projection starts at zero, so a new adapter changes nothing."""

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.down, self.up = nn.Linear(width, rank), nn.Linear(rank, width)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)

    def forward_hook(self, layer: nn.Module, inputs: object, output: Any) -> Any:
        states: Tensor = output[0] if isinstance(output, tuple) else output
        states = states + self.up(self.down(self.norm(states)).relu())
        return (states, *output[1:]) if isinstance(output, tuple) else states


def new_adapters(architecture: Architecture, rank: int, seed: int) -> Weights:
    torch.manual_seed(seed)
    return {
        f"{layer}.{_ATTRIBUTE}.{name}": weight
        for layer in architecture.layers
        for name, weight in _Adapter(architecture.width, rank).state_dict().items()
    }


def is_adapter(name: str) -> bool:
    """Whether a weight of this name belongs to an adapter."""
    return f".{_ATTRIBUTE}." in name


def without_effect(name: str, weight: Tensor) -> Tensor:
    """The value of an adapter's weight at which that adapter changes nothing."""
    return torch.zeros_like(weight) if f".{_ATTRIBUTE}.up." in name else weight


def adapter_rank(architecture: Architecture, weights: Weights) -> int | None:
    """The bottleneck width of the adapters among `weights`, if there are any."""
    down = weights.get(f"{architecture.layers[0]}.{_ATTRIBUTE}.down.weight")
    return None if down is None else len(down)


def attach_adapters(network: nn.Module, architecture: Architecture, weights: Weights) -> None:
    """Add the modules for those adapters that `weights` holds."""
    for name in architecture.layers:
        if (down := weights.get(f"{name}.{_ATTRIBUTE}.down.weight")) is not None:
            layer, adapter = network.get_submodule(name), _Adapter(*reversed(down.shape))
            layer.add_module(_ATTRIBUTE, adapter)
            layer.register_forward_hook(adapter.forward_hook)
