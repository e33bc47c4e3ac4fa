"""Trains a bottleneck adapter after every layer (Bapna and Firat 2019), and the new rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator.errors import InputError
from orchestrator.methods.sizes import Ratio
from orchestrator.plan.settings import Count
from orchestrator.training.setup import TrainingSetup

if TYPE_CHECKING:
    from orchestrator.families.shape import Shape
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs


class Adapter(Ratio):
    """Where the episode starts from weights that have adapters, it trains those further."""

    rank: Count | None = None  # the bottleneck's width

    name = "adapter"
    adds_modules = True

    def trained_share(self, shape: Shape) -> float:
        per_rank = 2 * shape.layers * shape.width
        return self.rank * per_rank / shape.matrices if self.rank else self.percent / 100

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        from orchestrator.families.adapters import adapter_rank, new_adapters

        old_rank = adapter_rank(inputs.architecture, inputs.old_weights)
        rank = self.rank or old_rank or self._default_rank(inputs)
        if old_rank not in (None, rank):
            raise InputError(f"the episode starts from adapters of rank {old_rank}; remove rank")
        adapters = new_adapters(inputs.architecture, rank, inputs.seed)
        trainable = dict.fromkeys(adapters) | inputs.new_rows
        return TrainingSetup(adapters | inputs.initial_weights, trainable)

    def _default_rank(self, inputs: EpisodeInputs) -> int:
        """The rank that trains about as many weights as a mask of the same ratio."""
        wanted = sum(old.numel() for old in inputs.matrices.values()) * self.percent / 100
        width, layers = inputs.architecture.width, len(inputs.architecture.layers)
        return max(1, round(wanted / (2 * layers * width)))
