"""Fine-tuning within a region of low forgetting risk: LFR-OM (Gu et al. 2022).

A copy of the old weights is pushed as far away as it can go while its output on the old validation
text stays the same. Each weight is then confined between its old value and the copy's.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from orchestrator.methods.finetune import Finetune
from orchestrator.plan.settings import NonNegative
from orchestrator.training.setup import Regularizer, TrainingSetup, trainable_values

if TYPE_CHECKING:
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.plan.resources import Resources
    from orchestrator.plan.settings import Training


_SEARCH_SHARE = 0.2  # the search for the region takes this share of the episode's steps
_LEAST_DROPOUT = 0.1  # without noise the copy's gradient is zero, and it would never move


class Lfr(Finetune):
    strength: NonNegative = 1.0  # how hard the copy is pushed

    name = "lfr"
    penalise_forgetting = True
    needs_old_text = True
    copies = 2

    def precompute_key(self, settings: Training) -> object:
        return "region", self.strength, settings

    def precompute(
        self, inputs: EpisodeInputs, settings: Training, resources: Resources
    ) -> Weights:
        """The weights of the copy."""
        from orchestrator.training.distillation import DistillationLoss
        from orchestrator.training.trainer import Trainer
        from orchestrator.training.workers import SINGLE_WORKER

        steps = max(1, int(_SEARCH_SHARE * settings.max_steps))
        dropout = max(settings.dropout, _LEAST_DROPOUT)
        settings = settings.override({"max_steps": steps, "dropout": dropout})
        architecture, old, trainable = inputs.architecture, inputs.old_weights, inputs.all_weights
        reward = DistanceReward(trainable_values(old, trainable), self.strength)
        search = TrainingSetup(
            old, trainable, reward, loss=partial(DistillationLoss, architecture, old)
        )
        trainer = Trainer(architecture, search, inputs.old_data, settings, resources, SINGLE_WORKER)
        for _ in trainer.steps(inputs.seed):
            pass
        return trainer.optimizer.weights(trainer.optimizer.values())

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        old, trainable = inputs.old_weights, inputs.all_weights
        lower = inputs.padded({n: w.minimum(precomputed[n]) for n, w in old.items()}, -math.inf)
        upper = inputs.padded({n: w.maximum(precomputed[n]) for n, w in old.items()}, math.inf)
        box = BoxConstraint(trainable_values(lower, trainable), trainable_values(upper, trainable))
        return TrainingSetup(inputs.initial_weights, trainable, box)


@dataclass(frozen=True)
class BoxConstraint(Regularizer):
    lower: Weights
    upper: Weights

    def constrain(self, values: Weights, progress: float) -> None:
        for name, value in values.items():
            value.clamp_(self.lower[name], self.upper[name])


@dataclass(frozen=True)
class DistanceReward(Regularizer):
    """Lowers the loss by `strength` times each tensor's mean squared distance to its anchor."""

    anchors: Weights
    strength: float

    def penalise(self, values: Weights, gradients: Weights) -> None:
        for name, value in values.items():
            gradients[name].sub_(value - self.anchors[name], alpha=2 * self.strength / len(value))
