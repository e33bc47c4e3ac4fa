"""An M2 model in training: one ordinary network for each language, and no weight in common."""

from collections.abc import Mapping

import torch
from torch import nn

from orchestrator.families.architecture import Architecture
from orchestrator.families.network import Network, build_network
from orchestrator.families.weights import Weights

_LABEL = "language_"  # a bare code such as `to` would be the name of a method


def combine(networks: Mapping[str, Weights]) -> Weights:
    """The weights of each language's network, under the names of a `ModularNetwork`."""
    return {
        f"{_LABEL}{code}.{n}": w for code, network in networks.items() for n, w in network.items()
    }


def separate(weights: Weights) -> dict[str, Weights]:
    networks: dict[str, Weights] = {}
    for full_name, weight in weights.items():
        code, _, name = full_name.removeprefix(_LABEL).partition(".")
        networks.setdefault(code, {})[name] = weight
    return networks


class ModularNetwork(nn.Module):
    def __init__(
        self, architecture: Architecture, weights: Weights, device: torch.device, dtype: torch.dtype
    ) -> None:
        super().__init__()
        for code, network in separate(weights).items():
            self.add_module(_LABEL + code, build_network(architecture, network, device, dtype))

    def __getitem__(self, code: str) -> Network:
        return self.get_submodule(_LABEL + code)
