"""Label-smoothed cross-entropy, each sentence over the output tokens of its own language."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding, linear, pad

from orchestrator.data.batches import NOTHING, Batch
from orchestrator.data.vocabulary import Vocabulary
from orchestrator.models.network import Network, decoder_states, output_layer

_BLOCK = 64  # zero states round the token count up, so that few shapes reach the matrix library
_MAX_LOGITS = 2**26  # at a time; a batch has eight times as many over mBART-50's 250,000 rows


class ProjectedCrossEntropy(torch.autograd.Function):
    """The output projection and the loss in one, a chunk of tokens at a time.

    Returns the summed negative log-likelihood, while its gradient is that of the smoothed loss.
    `learning` repeats the last of the `rows`, and no other row's gradient is computed.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        learning: Tensor,
        rows: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        smoothing: float,
    ) -> Tensor:
        size = _BLOCK * max(1, _MAX_LOGITS // len(rows) // _BLOCK)
        of_states, of_learning = torch.empty_like(states), torch.zeros_like(learning)
        likelihood = states.new_zeros((), dtype=torch.float32)
        for chunk, wanted, of_chunk in zip(
            *(tensor.split(size) for tensor in (states, labels, of_states)), strict=True
        ):
            chunk = pad(chunk, (0, 0, 0, -len(wanted) % _BLOCK))
            log_probabilities = linear(chunk, rows, bias).log_softmax(-1)
            at_labels = (torch.arange(len(wanted), device=wanted.device), wanted)
            likelihood += log_probabilities[at_labels].float().sum()
            if any(ctx.needs_input_grad):
                error = log_probabilities.exp_().sub_(smoothing / len(rows))
                error[at_labels] -= 1 - smoothing
                of_chunk.copy_((error @ rows)[: len(wanted)])
            if ctx.needs_input_grad[1]:
                of_learning.addmm_(error[:, len(rows) - len(learning) :].T, chunk)
        ctx.save_for_backward(of_states, of_learning)
        return -likelihood

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(saved * scale for saved in ctx.saved_tensors), None, None, None, None


_cross_entropy: Callable[..., Tensor] = ProjectedCrossEntropy.apply


class Prediction(NamedTuple):
    """The tokens of one language in a batch. `labels` are places among its `outputs`."""

    states: Tensor
    writer: Network
    outputs: Tensor
    labels: Tensor

    def logits(self) -> Tensor:
        return linear(self.states, *output_layer(self.writer, self.outputs))


class TranslationLoss:
    """Scores batches. Target tokens outside their language's outputs are left out."""

    def __init__(
        self, network: Network, vocabulary: Vocabulary, smoothing: float, frozen_rows: int = 0
    ) -> None:
        self._network = network
        self._vocabulary = vocabulary
        self._smoothing = smoothing
        self._frozen_rows = frozen_rows
        self._outputs = cache(self._look_up_outputs)

    def __call__(self, batch: Batch) -> tuple[Tensor, int]:
        """The summed loss, and the number of tokens that it is over."""
        losses, tokens = [], 0
        for states, writer, outputs, labels in self.predictions(batch):
            with torch.no_grad():
                layer = output_layer(writer, outputs)
            unfrozen = outputs[outputs >= self._frozen_rows]
            learning = embedding(unfrozen, writer.lm_head.weight, sparse=True)
            losses.append(_cross_entropy(states, learning, *layer, labels, self._smoothing))
            tokens += len(labels)
        return torch.stack(losses).sum(), tokens

    def predictions(self, batch: Batch) -> Iterator[Prediction]:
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
            yield Prediction(states[counted], writer, outputs, labels[counted])

    def _look_up_outputs(self, index: int) -> tuple[Tensor, Tensor]:
        """A language's rows, and each row's place among them. The extra last entry is NOTHING's."""
        language = list(self._vocabulary.languages.values())[index]
        outputs = torch.tensor(language.outputs, device=self._network.device)
        columns = outputs.new_full((self._vocabulary.size + 1,), NOTHING)
        columns[outputs] = torch.arange(len(outputs), device=outputs.device)
        return outputs, columns
