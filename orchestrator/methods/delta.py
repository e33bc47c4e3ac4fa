"""Fine-tunes every weight, and stores the difference at a few bits a weight.

An episode with anchors must leave general text alone. It trains only the matrices and the rows of
its own tokens, and keeps only what its own text needs of the difference (`regmean.py`).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from orchestrator.methods.method import Method
from orchestrator.training.setup import Regularizer, TrainingSetup

if TYPE_CHECKING:
    from torch import Tensor

    from orchestrator.families.weights import Masks, Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.overlays.changes import Change
    from orchestrator.overlays.patch import Patch


class Delta(Method):
    bits: Annotated[int, Field(ge=1, le=8)] = 2

    name = "delta"
    dense = True
    keeps_old = True
    size_keys = ("bits",)

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        start, old = inputs.initial_weights, inputs.old_weights
        if not inputs.anchors:
            quantised = {name: weight for name, weight in old.items() if weight.ndim == 2}
            return TrainingSetup(start, inputs.all_weights, QuantisationAware(quantised, self.bits))
        absent = {
            n: mask.flatten() for n, mask in inputs.absent_rows.items() if n in inputs.all_weights
        }
        trainable = dict.fromkeys([*inputs.matrices, *absent])
        # The merge changes the difference afterwards, so training cannot prepare for quantising it.
        return TrainingSetup(start, trainable, OwnRowsOnly(absent))

    def patch(self, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights) -> Patch:
        """Norms, biases and the new rows are stored at full precision."""
        from orchestrator.methods.regmean import merged
        from orchestrator.overlays.changes import Quantised, Whole

        trained = merged(inputs, trained) if inputs.anchors else trained

        def change(name: str) -> Change:
            old, new = inputs.old_weights[name], trained[name]
            return Whole(new) if old.ndim == 1 else Quantised.of(new[: len(old)] - old, self.bits)

        return inputs.patch(trained, changes={name: change(name) for name in setup.trainable})


@dataclass(frozen=True)
class QuantisationAware(Regularizer):
    """For the last 40% of the steps, the forward pass uses the weights as they will be stored."""

    old: Weights  # the matrices and embedding tables before the episode
    bits: int

    best_after = 0.6

    def forward_values(self, values: Weights, progress: float) -> Iterator[tuple[str, Tensor]]:
        for name, entries in values.items():
            is_quantised = progress >= self.best_after and name in self.old
            yield name, self._as_stored(entries, self.old[name]) if is_quantised else entries

    def _as_stored(self, entries: Tensor, old: Tensor) -> Tensor:
        from orchestrator.overlays.changes import quantise

        quantised = entries.clone()
        old_rows = quantised[: old.numel()].view_as(old)
        levels, scales = quantise(old_rows.sub_(old), self.bits)
        old_rows.copy_(old).addcmul_(levels, scales)
        return quantised


@dataclass(frozen=True)
class OwnRowsOnly(Regularizer):
    """Holds still the rows of the tokens that the episode's own text lacks.

    The output layer gives each of them a tiny gradient, of which Adam would make a full step.
    """

    absent: Masks

    def penalise(self, values: Weights, gradients: Weights) -> None:
        for name, mask in self.absent.items():
            gradients[name].masked_fill_(mask, 0)
