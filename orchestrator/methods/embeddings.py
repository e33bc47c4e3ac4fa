"""Trains only the new language's embedding rows (Berard 2021)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator.errors import InputError
from orchestrator.methods.method import Method
from orchestrator.training.setup import TrainingSetup

if TYPE_CHECKING:
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs


class Embeddings(Method):
    name = "embeddings"

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        if inputs.data.vocabulary.size == inputs.old_rows:
            raise InputError("the episode adds no language, so embeddings has nothing to train")
        return TrainingSetup(inputs.initial_weights, inputs.new_rows)
