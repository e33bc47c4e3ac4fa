"""Gradual pruning: no probe, and a mask that shrinks from the a% smallest weights to `ratio`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from orchestrator.methods.ranking import highest, lowest
from orchestrator.methods.sizes import RatioOfSmallest
from orchestrator.training.setup import Regularizer, TrainingSetup, rate_factor, trainable_values

if TYPE_CHECKING:
    from torch import Tensor

    from orchestrator.families.shape import Shape
    from orchestrator.families.weights import Masks, Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.overlays.patch import Patch
    from orchestrator.training.sharding import Shards


_BEGIN, _END = 0.2, 0.7  # when the mask starts and stops shrinking, as shares of the steps
_SAMPLE = 50_000  # the number of weights from which each step estimates its threshold


class Gradual(RatioOfSmallest):
    name = "gradual"
    retentions = ("exact", "pruned")
    shrinks_late = True
    copies = 3

    def trained_share(self, shape: Shape) -> float:
        return self.a / 100

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        candidates = self._candidates(inputs)
        anchors = trainable_values(inputs.old_weights, candidates)
        regularizer = ShrinkingMask(anchors, self._rates(inputs), self.percent / self.a)
        return TrainingSetup(inputs.initial_weights, candidates | inputs.new_rows, regularizer)

    def patch(self, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights) -> Patch:
        """Keeps the candidates that moved most for their rate, over all matrices together."""
        import torch

        candidates, old = self._candidates(inputs), inputs.old_weights
        rates = self._rates(inputs)
        moves = [(trained[n] - old[n])[mask].abs() / rates[n] for n, mask in candidates.items()]
        kept = highest(torch.cat(moves), 100 * self.percent / self.a)
        parts = zip(candidates.items(), kept.split(list(map(len, moves))), strict=True)
        return inputs.patch(trained, {n: mask.masked_scatter(mask, k) for (n, mask), k in parts})

    def _candidates(self, inputs: EpisodeInputs) -> Masks:
        return {name: lowest(old.abs(), self.a) for name, old in inputs.matrices.items()}

    def _rates(self, inputs: EpisodeInputs) -> dict[str, float]:
        """Raw moves would only tell which matrices have the highest learning rates."""
        is_scaled = inputs.architecture.pretrained
        return {n: rate_factor(old) if is_scaled else 1 for n, old in inputs.matrices.items()}


@dataclass(frozen=True)
class ShrinkingMask(Regularizer):
    """In the forward pass, a candidate that has moved little gets its old value back.

    The optimizer goes on updating such a weight, so it can enter the mask again.
    """

    anchors: Weights  # the candidates' values before the episode
    rates: dict[str, float]  # each matrix's factor on the learning rate
    target: float  # the share of the candidates that the final mask keeps
    shards: Shards | None = None  # known once it is placed

    patience_from = _END  # until then, training does not aim at the final mask

    def placed(self, shards: Shards) -> Self:
        return replace(super().placed(shards), shards=shards)

    def kept(self, progress: float) -> float:
        """The share of the candidates in the mask, on a cubic schedule."""
        left = min(1, max(0, (_END - progress) / (_END - _BEGIN)))
        return self.target + (1 - self.target) * left**3

    def forward_values(self, values: Weights, progress: float) -> Iterable[tuple[str, Tensor]]:
        import torch

        if progress <= _BEGIN:
            return values.items()
        assert self.shards
        moves = {
            name: (values[name] - self.anchors[name]).abs_().div_(rate)
            for name, rate in self.rates.items()
            if name in values
        }
        sample = self.shards.sample(moves, _SAMPLE).sort().values
        threshold = sample[int((1 - self.kept(progress)) * len(sample))]
        masked = {
            name: torch.where(move >= threshold, values[name], self.anchors[name])
            for name, move in moves.items()
        }
        return (values | masked).items()
