"""Fine-tuning with a quadratic penalty on leaving the old weights (Miceli Barone et al. 2017)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from orchestrator.methods.finetune import Finetune
from orchestrator.plan.settings import NonNegative
from orchestrator.training.setup import Regularizer, TrainingSetup, trainable_values

if TYPE_CHECKING:
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs


class L2(Finetune):
    strength: NonNegative = 0.1

    name = "l2"
    penalise_forgetting = True
    copies = 2
    tuning = ("strength", 10)

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        trainable, importance = inputs.all_weights, self.importance(inputs, precomputed)
        penalty = QuadraticPenalty(
            trainable_values(inputs.initial_weights, trainable),
            trainable_values(inputs.padded(importance, 0), trainable),
            self.strength,
        )
        return TrainingSetup(inputs.initial_weights, trainable, penalty)

    def importance(self, inputs: EpisodeInputs, precomputed: Weights) -> Weights:
        """How firmly each old weight is held. New embedding rows are not held at all."""
        return {name: old.new_ones(old.shape) for name, old in inputs.old_weights.items()}


@dataclass(frozen=True)
class QuadraticPenalty(Regularizer):
    """Adds strength / 2 * importance * (value - anchor)² to the loss per token."""

    anchors: Weights
    importance: Weights
    strength: float

    def penalise(self, values: Weights, gradients: Weights) -> None:
        for name, value in values.items():
            distance = value - self.anchors[name]
            gradients[name].addcmul_(self.importance[name], distance, value=self.strength)
