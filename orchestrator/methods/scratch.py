"""A separate model of the base's shape for the new directions, from random weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator.methods.finetune import Finetune
from orchestrator.training.setup import TrainingSetup

if TYPE_CHECKING:
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs


class Scratch(Finetune):
    name = "scratch"
    retentions = ("exact",)
    penalise_forgetting = True
    random_init = True

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        from orchestrator.families.architecture import BIAS
        from orchestrator.families.network import initial_weights

        architecture, old = inputs.architecture, inputs.old_weights
        fresh = initial_weights(architecture, inputs.data.vocabulary.size, inputs.seed)
        table = next(fresh[name] for name in architecture.tables if name in fresh)
        # A pretrained model may have separate embedding tables where a new network ties them.
        weights = {n: fresh[n] if n in fresh else table.clone() for n in old if n != BIAS}
        if BIAS in old:
            weights[BIAS] = table.new_zeros(len(table), 1)
        return TrainingSetup(weights, inputs.all_weights)
