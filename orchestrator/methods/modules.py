"""The method of a modular model: train the modules that it lacks, and freeze the others."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator.languages import canonical
from orchestrator.methods.method import Method
from orchestrator.plan.corpora import LanguageCode
from orchestrator.training.setup import TrainingSetup

if TYPE_CHECKING:
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.overlays.patch import Patch


class Modules(Method):
    # Every episode has this key. Only here is it also the method's, so that it can be tuned.
    init_from: LanguageCode | None = None

    name = "modules"
    dense = True
    modular = True

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        from orchestrator.methods.modular_training import modular_setup

        donor = self.init_from and canonical(self.init_from)
        return modular_setup(inputs, inputs.architecture, donor)

    def patch(self, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights) -> Patch:
        from orchestrator.methods.modular_training import modular_patch

        return modular_patch(inputs, trained)
