"""Elastic weight consolidation (Kirkpatrick et al. 2017): L2, weighted by Fisher information."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator.methods.l2 import L2

if TYPE_CHECKING:
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.plan.resources import Resources
    from orchestrator.plan.settings import Training


# Near an optimum the gradients have mean zero, so the square of a small batch's gradient is about
# the sum of its sentences' squares.
_BATCH_TOKENS = 200
_SAMPLE_BATCH_TOKENS = 1000  # `Sampler.validation` takes about 20 batches of this size


class Ewc(L2):
    name = "ewc"
    needs_old_text = True

    def precompute_key(self, settings: Training) -> object:
        return "fisher"

    def precompute(
        self, inputs: EpisodeInputs, settings: Training, resources: Resources
    ) -> Weights:
        """Squared gradients on the old validation text, each tensor divided by its mean."""
        from orchestrator.batches.sampling import Sampler
        from orchestrator.families.network import best_device, build_network
        from orchestrator.training.loss import TranslationLoss

        network = build_network(inputs.architecture, inputs.old_weights, best_device()).eval()
        data, parameters = inputs.old_data, dict(network.named_parameters())
        loss_of = TranslationLoss(network, data.vocabulary, smoothing=0)
        sampler = Sampler(data.train, data.vocabulary)
        sums = {n: parameters[n].new_zeros(parameters[n].shape) for n in inputs.all_weights}
        for batch in sampler.batches(sampler.validation(_SAMPLE_BATCH_TOKENS), _BATCH_TOKENS):
            network.zero_grad()
            loss_of(batch)[0].backward()
            for name, total in sums.items():
                if (gradient := parameters[name].grad) is not None:
                    total.add_(gradient.square())
        return {name: (total / total.mean()).nan_to_num().cpu() for name, total in sums.items()}

    def importance(self, inputs: EpisodeInputs, precomputed: Weights) -> Weights:
        return precomputed
