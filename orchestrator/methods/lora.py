"""Low-rank adaptation (Hu et al. 2022) of every matrix, through PEFT, and the new rows."""

from dataclasses import replace
from functools import partial

import torch

from orchestrator.methods.ground import Ground
from orchestrator.methods.method import Method
from orchestrator.models.changes import Change, LowRank
from orchestrator.models.network import Network
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.training.lesson import Lesson

_SCALE = 2  # alpha over rank


class Lora(Method):
    """The factors are stored, and merged on loading, so a view has plain weights."""

    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        matrices, chance = ground.matrices, torch.Generator().manual_seed(ground.seed)
        rank, factors = self.knobs.rank or self._rank(matrices), Weights()
        for name, (outputs, inputs) in ((name, old.shape) for name, old in matrices.items()):
            uniform = 2 * torch.rand(rank, inputs, generator=chance) - 1
            factors[_factor(name, "A")] = uniform / inputs**0.5
            factors[_factor(name, "B")] = torch.zeros(outputs, rank)
        return Lesson(
            ground.start | factors,
            dict.fromkeys(factors) | ground.new_rows,
            equip=partial(_inject, [name.removesuffix(".weight") for name in matrices], rank),
        )

    def patch(self, ground: Ground, lesson: Lesson, trained: Weights) -> Patch:
        changes: dict[str, Change] = {
            name: LowRank(_SCALE * trained[_factor(name, "B")], trained[_factor(name, "A")])
            for name in ground.matrices
        }
        return replace(ground.patch(trained), changes=changes)

    def _rank(self, matrices: Weights) -> int:
        """That which trains about as many weights as a mask of the same share."""
        wanted = sum(old.numel() for old in matrices.values()) * self.knobs.share / 100
        return max(1, round(wanted / sum(sum(old.shape) for old in matrices.values())))


def _factor(name: str, letter: str) -> str:
    return f"{name.removesuffix('.weight')}.lora_{letter}.default.weight"


def _inject(modules: list[str], rank: int, network: Network) -> None:
    from peft import LoraConfig, inject_adapter_in_model  # takes seconds

    config = LoraConfig(r=rank, lora_alpha=_SCALE * rank, target_modules=modules)
    inject_adapter_in_model(config, network)
