"""Low-rank adaptation (Hu et al. 2022) of every matrix, through PEFT, and the new rows."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from orchestrator.methods.sizes import Ratio
from orchestrator.plan.settings import Count
from orchestrator.training.setup import TrainingSetup

if TYPE_CHECKING:
    from orchestrator.families.network import Network
    from orchestrator.families.shape import Shape
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.overlays.patch import Patch


_SCALE = 2  # alpha divided by the rank


class Lora(Ratio):
    """The factors are stored as they are, and merged into the matrices for translating."""

    rank: Count | None = None

    name = "lora"
    adds_letters = False  # a PEFT adapter has no place for their rows
    adds_modules = True

    def trained_share(self, shape: Shape) -> float:
        return self.rank * shape.lora_weights / shape.matrices if self.rank else self.percent / 100

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        import torch

        matrices, generator = inputs.matrices, torch.Generator().manual_seed(inputs.seed)
        rank, factors = self.rank or self._default_rank(matrices), {}
        for name, (rows, columns) in ((name, old.shape) for name, old in matrices.items()):
            uniform = 2 * torch.rand(rank, columns, generator=generator) - 1
            factors[_factor(name, "A")] = uniform / columns**0.5
            factors[_factor(name, "B")] = torch.zeros(rows, rank)
        return TrainingSetup(
            inputs.initial_weights | factors,
            dict.fromkeys(factors) | inputs.new_rows,
            add_modules=partial(_inject, [name.removesuffix(".weight") for name in matrices], rank),
        )

    def patch(self, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights) -> Patch:
        from orchestrator.overlays.changes import LowRank

        changes = {
            name: LowRank(_SCALE * trained[_factor(name, "B")], trained[_factor(name, "A")])
            for name in inputs.matrices
        }
        return inputs.patch(trained, changes=changes)

    def _default_rank(self, matrices: Weights) -> int:
        """The rank that trains about as many weights as a mask of the same ratio."""
        wanted = sum(old.numel() for old in matrices.values()) * self.percent / 100
        return max(1, round(wanted / sum(sum(old.shape) for old in matrices.values())))


def _factor(name: str, letter: str) -> str:
    """PEFT's name for the factor A or B of a matrix."""
    return f"{name.removesuffix('.weight')}.lora_{letter}.default.weight"


def _inject(modules: list[str], rank: int, network: Network) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    config = LoraConfig(r=rank, lora_alpha=_SCALE * rank, target_modules=modules)
    inject_adapter_in_model(config, network)
