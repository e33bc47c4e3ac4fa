"""Fine-tunes every weight, and stores the difference at a few bits a weight.

An episode with anchors must leave general text alone. It trains only the matrices and the rows of
its own tokens, and keeps only what its own text needs of the difference (`regmean.py`).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from orchestrator.errors import InputError
from orchestrator.methods.method import Method
from orchestrator.plan.settings import ADDED, Count
from orchestrator.training.memory import TrainableShare
from orchestrator.training.setup import Regularizer, Trainable, TrainingSetup

if TYPE_CHECKING:
    from torch import Tensor

    from orchestrator.families.shape import Shape
    from orchestrator.families.weights import Masks, Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.overlays.changes import Change
    from orchestrator.overlays.patch import Patch

_FINE_BITS = 4  # so many round a difference by a tenth, for which training need not prepare
_QUANTISED_FROM = 0.6  # of the steps


class Delta(Method):
    bits: Annotated[int, Field(ge=1, le=8)] = 2
    # So many first layers, the encoder's first, stay. Only the others and the new rows then train.
    frozen_layers: Count | None = ADDED

    name = "delta"
    dense = True
    shrinks_late = True
    size_keys = ("bits",)

    def trainable_share(self, shape: Shape) -> TrainableShare:
        keeps_old = self.bits < _FINE_BITS
        if not self.frozen_layers:
            return TrainableShare(1, old_rows=True, keeps_old=keeps_old)
        self._require_more_layers(shape.layers)
        share = shape.matrices_after(self.frozen_layers) / shape.matrices
        return TrainableShare(share, keeps_old=keeps_old)

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        start, old = inputs.initial_weights, inputs.old_weights
        trainable = self._trainable(inputs)
        if inputs.anchors:
            whole = [name for name, mask in trainable.items() if mask is None]
            absent = {n: mask.flatten() for n, mask in inputs.absent_rows.items() if n in whole}
            kept = {*inputs.matrices, *inputs.architecture.tables}
            # The merge changes the difference afterwards, so training cannot prepare for rounding.
            trainable = {name: mask for name, mask in trainable.items() if name in kept}
            return TrainingSetup(start, trainable, OwnRowsOnly(absent))
        if self.bits >= _FINE_BITS:
            return TrainingSetup(start, trainable)
        quantised = {
            n: old[n] for n, mask in trainable.items() if mask is None and old[n].ndim == 2
        }
        return TrainingSetup(start, trainable, QuantisationAware(quantised, self.bits))

    def _trainable(self, inputs: EpisodeInputs) -> Trainable:
        if not self.frozen_layers:
            return inputs.all_weights
        layers = inputs.architecture.layers
        self._require_more_layers(len(layers))
        later = tuple(f"{layer}." for layer in layers[self.frozen_layers :])
        return {n: None for n in inputs.all_weights if n.startswith(later)} | inputs.new_rows

    def _require_more_layers(self, layers: int) -> None:
        if self.frozen_layers and self.frozen_layers >= layers:
            raise InputError(
                f"frozen_layers is {self.frozen_layers}, and the model has {layers}; lower it"
            )

    def patch(self, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights) -> Patch:
        """Norms, biases and the new rows are stored at full precision."""
        from orchestrator.methods.regmean import merged
        from orchestrator.overlays.changes import Quantised, Whole

        trained = merged(inputs, trained) if inputs.anchors else trained

        def change(name: str) -> Change:
            old, new = inputs.old_weights[name], trained[name]
            return Whole(new) if old.ndim == 1 else Quantised.of(new[: len(old)] - old, self.bits)

        whole = (name for name, mask in setup.trainable.items() if mask is None)
        return inputs.patch(trained, changes={name: change(name) for name in whole})


@dataclass(frozen=True)
class QuantisationAware(Regularizer):
    """For the last 40% of the steps, the forward pass uses the weights as they will be stored."""

    old: Weights  # the matrices and embedding tables before the episode
    bits: int

    def forward_values(self, values: Weights, progress: float) -> Iterator[tuple[str, Tensor]]:
        for name, entries in values.items():
            is_quantised = progress >= _QUANTISED_FROM and name in self.old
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
