"""A separate model of the parent's shape for the new directions, from a random start."""

from dataclasses import replace

import torch

from orchestrator.methods.finetune import Finetune
from orchestrator.methods.ground import Ground
from orchestrator.models.architecture import BIAS
from orchestrator.models.network import initial_weights
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.training.lesson import Lesson


class Scratch(Finetune):
    passed_on = False

    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        architecture = ground.architecture
        fresh = initial_weights(architecture, ground.task.vocabulary.size, ground.seed)
        table = next(fresh[name] for name in architecture.tables if name in fresh)
        # A checkpoint may keep tables apart that a new network ties.
        weights = {n: fresh[n] if n in fresh else table.clone() for n in ground.old if n != BIAS}
        if BIAS in ground.old:
            weights[BIAS] = torch.zeros(len(table), 1)
        return Lesson(weights, ground.everything)

    def patch(self, ground: Ground, lesson: Lesson, trained: Weights) -> Patch:
        """Later episodes get new rows that suit the parent, and not this model."""
        return replace(super().patch(ground, lesson, trained), rows=ground.patch(ground.start).rows)
