"""Elastic weight consolidation (Kirkpatrick et al. 2017): L2, weighted by Fisher information."""

import torch

from orchestrator.data.sampling import Sampler
from orchestrator.methods.ground import Ground
from orchestrator.methods.l2 import L2
from orchestrator.models.network import best_device, build_network
from orchestrator.models.weights import Weights
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.training.loss import TranslationLoss

# At the parent's optimum gradients have mean zero, so a batch's square stands for its sentences'.
_BATCH_TOKENS = 200
_SAMPLE_BATCH_TOKENS = 1000  # the size of the sample, as `Sampler.validation` counts it


class Ewc(L2):
    def study_inputs(self, settings: Training) -> object:
        return "fisher"

    def study(self, ground: Ground, settings: Training, resources: Resources) -> Weights:
        """Squared gradients on the old validation text, each tensor divided by its mean."""
        network = build_network(ground.architecture, ground.old, best_device()).eval()
        task, parameters = ground.old_task, dict(network.named_parameters())
        loss_of = TranslationLoss(network, task.vocabulary, smoothing=0)
        sampler = Sampler(task.train, task.vocabulary)
        sums = {name: torch.zeros_like(parameters[name]) for name in ground.everything}
        for batch in sampler.batches(sampler.validation(_SAMPLE_BATCH_TOKENS), _BATCH_TOKENS):
            network.zero_grad()
            loss_of(batch)[0].backward()
            for name, total in sums.items():
                if (gradient := parameters[name].grad) is not None:
                    total.add_(gradient.to_dense().square())
        return {name: (total / total.mean()).nan_to_num().cpu() for name, total in sums.items()}

    def importance(self, ground: Ground, study: Weights) -> Weights:
        return study
