"""Label-smoothed cross-entropy, each sentence over the output tokens of its own language."""

from typing import Any

import torch
from torch import Tensor

from orchestrator.data.batches import Batch
from orchestrator.data.vocabulary import PAD, Vocabulary
from orchestrator.models.network import Network, decoder_states

_BLOCK = 64  # zero states round the token count up, so that few shapes reach the matrix library


class ProjectedCrossEntropy(torch.autograd.Function):
    """The output projection and the loss in one, which never keeps the logits.

    Returns the summed negative log-likelihood, while its gradient is that of the smoothed loss.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, rows: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        count = len(states)
        states = torch.nn.functional.pad(states, (0, 0, 0, -count % _BLOCK))
        log_probabilities = (states @ rows.T).log_softmax(-1)
        at_labels = (torch.arange(count, device=labels.device), labels)
        likelihood = log_probabilities[at_labels].float().sum()
        if any(ctx.needs_input_grad):
            error = log_probabilities.exp_().sub_(smoothing / len(rows))
            error[at_labels] -= 1 - smoothing
            of_rows = error.T @ states if ctx.needs_input_grad[1] else None
            ctx.save_for_backward((error @ rows)[:count], of_rows)
        return -likelihood

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients = (None if saved is None else saved * scale for saved in ctx.saved_tensors)
        return *gradients, None, None


class TranslationLoss:
    """Scores batches. Target tokens outside their language's outputs are left out."""

    def __init__(self, network: Network, vocabulary: Vocabulary, smoothing: float) -> None:
        self._network = network
        self._smoothing = smoothing
        self._outputs: dict[int, Tensor] = {}  # by the language's tag
        self._columns: dict[int, Tensor] = {}  # the inverse of `_outputs`, or -1
        for language in vocabulary.languages.values():
            outputs = torch.tensor(language.outputs, device=network.device)
            columns = outputs.new_full((vocabulary.size,), -1)
            columns[outputs] = torch.arange(len(outputs), device=network.device)
            self._outputs[language.tag], self._columns[language.tag] = outputs, columns

    def __call__(self, batch: Batch) -> tuple[Tensor, int]:
        """The summed loss, and the number of tokens that it is over."""
        batch = batch.to(self._network.device)
        states = decoder_states(self._network, batch)
        losses, tokens = [], 0
        for tag in batch.tags[batch.tags != PAD].unique().tolist():
            labels = self._columns[tag][batch.labels]
            counted = (batch.tags == tag) & (labels >= 0)
            rows = self._network.lm_head.weight.index_select(0, self._outputs[tag])
            labels = labels[counted]
            losses.append(
                ProjectedCrossEntropy.apply(states[counted], rows, labels, self._smoothing)
            )
            tokens += len(labels)
        return torch.stack(losses).sum(), tokens
