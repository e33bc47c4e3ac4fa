"""Label-smoothed cross-entropy, each sentence over the output tokens of its own language."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch
from torch import Tensor

from orchestrator.data.batches import NOTHING, Batch
from orchestrator.data.vocabulary import Vocabulary
from orchestrator.models.network import Network, decoder_states, output_layer

Projection = tuple[Tensor, Tensor, Tensor | None]  # states, output rows and their bias

_BLOCK = 64  # zero states round the token count up, so that few shapes reach the matrix library


class ProjectedCrossEntropy(torch.autograd.Function):
    """The output projection and the loss in one, which never keeps the logits.

    Returns the summed negative log-likelihood, while its gradient is that of the smoothed loss.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        rows: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        smoothing: float,
    ) -> Tensor:
        count = len(states)
        states = torch.nn.functional.pad(states, (0, 0, 0, -count % _BLOCK))
        log_probabilities = torch.nn.functional.linear(states, rows, bias).log_softmax(-1)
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
        return *gradients, None, None, None


_cross_entropy: Callable[..., Tensor] = ProjectedCrossEntropy.apply


class TranslationLoss:
    """Scores batches. Target tokens outside their language's outputs are left out."""

    def __init__(self, network: Network, vocabulary: Vocabulary, smoothing: float) -> None:
        self._network = network
        self._vocabulary = vocabulary
        self._smoothing = smoothing
        self._outputs = cache(self._look_up_outputs)

    def __call__(self, batch: Batch) -> tuple[Tensor, int]:
        """The summed loss, and the number of tokens that it is over."""
        losses, tokens = [], 0
        for layer, labels in self.predictions(batch):
            losses.append(_cross_entropy(*layer, labels, self._smoothing))
            tokens += len(labels)
        return torch.stack(losses).sum(), tokens

    def predictions(self, batch: Batch) -> Iterator[tuple[Projection, Tensor]]:
        """For each language in the batch: what its logits are made from, and its labels."""
        batch = batch.to(self._network.device)
        if batch.direction:  # of a modular model
            reader, writer = (self._network[code] for code in batch.direction)
        else:
            reader = writer = self._network
        states = decoder_states(writer, batch, reader)
        for language in batch.languages[batch.languages != NOTHING].unique().tolist():
            outputs, columns = self._outputs(language)
            labels = columns[batch.labels]
            counted = (batch.languages == language) & (labels != NOTHING)
            yield (states[counted], *output_layer(writer, outputs)), labels[counted]

    def _look_up_outputs(self, index: int) -> tuple[Tensor, Tensor]:
        """A language's rows, and each row's place among them. The extra last entry is NOTHING's."""
        language = list(self._vocabulary.languages.values())[index]
        outputs = torch.tensor(language.outputs, device=self._network.device)
        columns = outputs.new_full((self._vocabulary.size + 1,), NOTHING)
        columns[outputs] = torch.arange(len(outputs), device=outputs.device)
        return outputs, columns
