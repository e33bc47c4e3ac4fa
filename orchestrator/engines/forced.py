"""What a view's network expects at each token of given translations (forced decoding)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from orchestrator.batches.packing import IGNORED
from orchestrator.batches.sampling import Sampler
from orchestrator.batches.tokens import SOFT_LABEL, SOFT_TOKENS, Bitext
from orchestrator.families.causal import capped
from orchestrator.families.network import (
    Network,
    decoder_states,
    frozen_network,
    logit_cap,
    output_layer,
)
from orchestrator.families.products import linear
from orchestrator.overlays.view import View

_BATCH_TOKENS = 512

LogProbabilities = NDArray[np.float32]  # of each token of one target, and of its end


class ForcedDecoder:
    """Builds a network of its own when it is first used."""

    def __init__(self, view: View) -> None:
        self.view = view

    def read(self, bitext: Bitext) -> tuple[Bitext, list[LogProbabilities]]:
        """The text with the network's soft labels, and each target's log-probabilities.

        A token that the network cannot write gets minus infinity.
        """
        if not len(bitext):
            return replace(bitext, soft_labels=np.zeros(0, SOFT_LABEL)), []
        outputs = torch.tensor(self.view.target.outputs, device=self._network.device)
        soft_labels, scores = [], []
        for log_probabilities, labels in self._batches(bitext, outputs):
            best = log_probabilities.topk(SOFT_TOKENS)
            soft = np.zeros(len(labels), SOFT_LABEL)
            soft["ids"], soft["shares"] = outputs[best.indices].cpu(), best.values.softmax(-1).cpu()
            soft_labels.append(soft)
            columns = torch.searchsorted(outputs, labels).clamp(max=len(outputs) - 1)
            at_labels = log_probabilities.gather(1, columns[:, None])[:, 0]
            scores.append(at_labels.where(outputs[columns] == labels, -torch.inf).cpu().numpy())
        joined, targets = np.concatenate(scores), bitext.targets
        labelled = replace(bitext, soft_labels=np.concatenate(soft_labels))
        return labelled, [joined[targets.labels_of(row)] for row in range(len(bitext))]

    @torch.no_grad()
    def _batches(self, bitext: Bitext, outputs: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Log-probabilities [token, output] and labels [token], in the order of the text."""
        network, sampler = self._network, Sampler([bitext], self.view.vocabulary)
        layer, forced = output_layer(network, outputs), len(self.view.frame.start) - 1
        for pairs in sampler.split(((0, row) for row in range(len(bitext))), _BATCH_TOKENS):
            batch = sampler.batch(pairs)
            numbers = batch.label_numbers.flatten()
            places = numbers.argsort()[int((numbers == IGNORED).sum()) :]
            lengths = [forced + int(bitext.targets.lengths[row]) + 1 for _, row in pairs]
            places = torch.cat([sentence[forced:] for sentence in places.split(lengths)])
            states = decoder_states(network, batch).flatten(0, 1)[places.to(network.device)]
            logits = capped(linear(states, *layer).float(), logit_cap(network))
            yield logits.log_softmax(-1), batch.labels.flatten()[places].to(network.device)

    @cached_property
    def _network(self) -> Network:
        return frozen_network(self.view.architecture, self.view.weights())
