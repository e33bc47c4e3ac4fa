"""Fine-tuning with a quadratic pull towards the parent (Miceli Barone et al. 2017)."""

from dataclasses import dataclass

import torch

from orchestrator.methods.finetune import Finetune
from orchestrator.methods.ground import Ground
from orchestrator.models.weights import Weights
from orchestrator.training.lesson import Lesson, Rule, entries


class L2(Finetune):
    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        trainable = ground.everything
        stiffness = entries(ground.padded(self.importance(ground, study), 0), trainable)
        rule = Pull(entries(ground.start, trainable), stiffness, self.knobs.strength or 0)
        return Lesson(ground.start, trainable, rule)

    def importance(self, ground: Ground, study: Weights) -> Weights:
        return {name: torch.ones_like(old) for name, old in ground.old.items()}


@dataclass(frozen=True)
class Pull(Rule):
    """Adds strength / 2 * stiffness * (value - anchor)² to the loss per token."""

    anchors: Weights
    stiffness: Weights
    strength: float

    def penalise(self, values: Weights, gradients: Weights) -> None:
        for name, value in values.items():
            distance = value - self.anchors[name]
            gradients[name].addcmul_(self.stiffness[name], distance, value=self.strength)
