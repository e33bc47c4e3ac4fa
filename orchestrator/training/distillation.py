"""A loss that keeps a network's output close to that of a frozen teacher."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import kl_div

from orchestrator.batches.packing import Batch
from orchestrator.families.architecture import Architecture
from orchestrator.families.network import Network, build_network
from orchestrator.families.weights import Weights
from orchestrator.training.loss import TranslationLoss


class DistillationLoss(TranslationLoss):
    """The Kullback-Leibler divergence of the network's output from the teacher's."""

    def __init__(
        self, architecture: Architecture, teacher: Weights, network: Network, *settings: Any
    ) -> None:
        super().__init__(network, *settings)
        frozen = build_network(architecture, teacher, network.device, network.dtype, teacher.keys())
        self._teacher = TranslationLoss(frozen.eval().requires_grad_(False), *settings)

    def __call__(self, batch: Batch) -> tuple[Tensor, int]:
        student, teacher = (
            [part.logits().float().log_softmax(-1) for part in loss.predictions(batch)]
            for loss in (self, self._teacher)
        )
        losses = map(partial(kl_div, reduction="sum", log_target=True), student, teacher)
        return torch.stack(list(losses)).sum(), sum(map(len, student))
