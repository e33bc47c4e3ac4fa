"""Plain fine-tuning: every weight trains on the new text, and old directions use the result."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from orchestrator.methods.method import Method
from orchestrator.plan.settings import Retention
from orchestrator.training.setup import TrainingSetup

if TYPE_CHECKING:
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.overlays.patch import Patch


class Finetune(Method):
    name = "finetune"
    retentions: ClassVar[tuple[Retention, ...]] = ()
    dense = True
    penalise_forgetting = False

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        return TrainingSetup(inputs.initial_weights, inputs.all_weights)

    def patch(self, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights) -> Patch:
        """Stores every weight in full."""
        from orchestrator.overlays.changes import Whole
        from orchestrator.overlays.patch import Patch

        return Patch(changes={name: Whole(weight) for name, weight in trained.items()})
