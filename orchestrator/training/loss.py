"""Label-smoothed cross-entropy. Each softmax covers only its target language's tokens."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from orchestrator.batches.packing import IGNORED, Batch, upload
from orchestrator.families.causal import capped
from orchestrator.families.network import Network, decoder_states, logit_cap, output_layer
from orchestrator.families.products import linear, matmul, needs_widening
from orchestrator.training.memory import MAX_LOGITS
from orchestrator.training.tables import frozen_rows, look_up
from orchestrator.vocabulary.vocabulary import Vocabulary

_BLOCK = 64  # token counts are padded to a multiple of this; new shapes are slow to multiply
_ALIGNMENT = 8  # a GPU's fast products need a multiple of this many rows
_MOST_PADDED = 2**26  # entries of an output layer on a CPU, where a copy of more is not worth it


class ProjectedCrossEntropy(torch.autograd.Function):
    """The output projection fused with the loss, computed in chunks of tokens to save memory.

    Each token is to be a distribution: `shares` at `labels`, both [token, n], and what is left of 1
    spread evenly. The gradient is that of the cross-entropy with it, but the value is the summed
    negative log-likelihood of the first labels. `rows` is the output matrix, detached.
    `trainable_rows` is its trainable tail, the only part for which a gradient is computed.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        trainable_rows: Tensor,
        rows: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        shares: Tensor,
        cap: float | None = None,
    ) -> Tensor:
        size = _BLOCK * max(1, MAX_LOGITS // len(rows) // _BLOCK)
        count, frozen = len(rows), len(rows) - len(trainable_rows)
        if extra := 0 if rows.is_cpu and rows.numel() > _MOST_PADDED else -count % _ALIGNMENT:
            rows, bias = (
                pad(rows, (0, 0, 0, extra)),
                None if bias is None else pad(bias, (0, extra)),
            )
        first = frozen - frozen % _ALIGNMENT  # of the rows whose gradient is computed
        states_gradient, rows_gradient = torch.empty_like(states), torch.zeros_like(rows[first:])
        likelihood = states.new_zeros((), dtype=torch.float32)
        for chunk, targets, wanted, chunk_gradient in zip(
            *(part.split(size) for part in (states, labels, shares, states_gradient)), strict=True
        ):
            chunk = pad(chunk, (0, 0, 0, -len(targets) % _BLOCK))
            logits = capped(linear(chunk, rows, bias), cap)
            slope = (logits / cap).square_().neg_().add_(1) if cap else None  # of the tanh
            logits[:, count:] = -torch.inf
            log_probabilities = logits.log_softmax(-1)
            del logits
            likelihood += log_probabilities.gather(1, targets[:, :1]).float().sum()
            if any(ctx.needs_input_grad):
                error = log_probabilities.exp_()
                evenly = (1 - wanted.sum(1, keepdim=True)) / count
                error[: len(targets)].sub_(evenly.to(error.dtype))
                error.scatter_add_(1, targets, -wanted.to(error.dtype))
                error = error if slope is None else error.mul_(slope)
                chunk_gradient.copy_(matmul(error, rows)[: len(targets)])
            if ctx.needs_input_grad[1] and needs_widening(rows):
                rows_gradient += matmul(error[:, first:].T, chunk)
            elif ctx.needs_input_grad[1]:
                rows_gradient.addmm_(error[:, first:].T, chunk)
        ctx.save_for_backward(states_gradient, rows_gradient[frozen - first : count - first])
        return -likelihood

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(saved * scale for saved in ctx.saved_tensors), None, None, None, None, None


_cross_entropy: Callable[..., Tensor] = ProjectedCrossEntropy.apply


class Prediction(NamedTuple):
    """The decoder's states for the tokens of one target language in a batch."""

    states: Tensor
    writer: Network  # the network whose output layer applies
    outputs: Tensor  # the ids that the language may produce
    labels: Tensor  # [token, n]: indices into `outputs`; n is 1 unless the batch has soft labels
    shares: Tensor  # [token, n]: the probability that each is to get
    frozen: int  # the number of first `outputs` whose rows need no gradient

    def logits(self) -> Tensor:
        logits = linear(self.states, *output_layer(self.writer, self.outputs))
        return capped(logits, logit_cap(self.writer))


class TranslationLoss:
    """The loss of a batch. It ignores target tokens that their language may not produce.

    The batch is on the host, and so is all that decides a shape: the device is never waited for.
    """

    def __init__(self, network: Network, vocabulary: Vocabulary, smoothing: float) -> None:
        self._network = network
        self._languages = list(vocabulary.languages.values())
        self._rows = vocabulary.size
        self._smoothing = smoothing
        self._outputs: dict[int, tuple[Tensor, Tensor]] = {}

    def __call__(self, batch: Batch) -> tuple[Tensor, int]:
        """The summed loss, and the number of target tokens in it."""
        losses, tokens = [], 0
        for states, writer, outputs, labels, shares, frozen in self.predictions(batch):
            with torch.no_grad():
                layer = output_layer(writer, outputs)
            trainable_rows = look_up(writer.lm_head.weight, outputs[frozen:])
            cap = logit_cap(writer)
            losses.append(_cross_entropy(states, trainable_rows, *layer, labels, shares, cap))
            tokens += len(labels)
        return torch.stack(losses).sum(), tokens

    def predictions(self, batch: Batch) -> Iterator[Prediction]:
        if batch.direction:  # a modular model has a network for each language
            reader, writer = (self._network[code] for code in batch.direction)
        else:
            reader = writer = self._network
        states = decoder_states(writer, batch, reader).flatten(0, 1)
        languages, device = batch.languages.flatten(), states.device
        for language in languages[languages != IGNORED].unique().tolist():
            outputs, columns = self._outputs_of(language, device)
            labels = columns[batch.labels.flatten()]
            [counted] = ((languages == language) & (labels != IGNORED)).nonzero(as_tuple=True)
            selected = states.index_select(0, upload(counted, device))
            rows = self._languages[language].outputs
            frozen = bisect_left(rows, frozen_rows(writer.lm_head.weight))
            labels, shares = (upload(t, device) for t in self._wanted(batch, counted, columns))
            yield Prediction(selected, writer, outputs, labels, shares, frozen)

    def _wanted(self, batch: Batch, places: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """The labels and shares of a `Prediction`. A soft label is not smoothed."""
        labels = columns[batch.labels.flatten()[places]][:, None]
        shares = torch.full(labels.shape, 1 - self._smoothing)
        if batch.soft_labels is None:
            return labels, shares
        soft = batch.soft_labels[batch.label_numbers.flatten()[places].numpy()]
        soft_shares = torch.tensor(soft["shares"])
        soft_labels = columns[torch.tensor(soft["ids"])].clamp(min=0)
        shares = shares * (soft_shares[:, :1] == 0)
        return torch.cat([labels, soft_labels], 1), torch.cat([shares, soft_shares], 1)

    def _outputs_of(self, language: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """The ids that a language may produce, and on the host a map from id to index among them.

        Other ids map to IGNORED. So does IGNORED itself, which is -1, through an extra last entry.
        """
        if language not in self._outputs:
            outputs = torch.tensor(self._languages[language].outputs)
            columns = torch.full((self._rows + 1,), IGNORED)
            columns[outputs] = torch.arange(len(outputs))
            self._outputs[language] = upload(outputs, device), columns
        return self._outputs[language]
