"""Steering a translation by near matches, with no training.

This is nearest-neighbour translation (Khandelwal et al. 2021) with a store for each sentence (Dai
et al. 2023). The decoder first reads the sentence's matches. Then, at each step, the tokens that
followed its most similar states there get a share of the probability.

States can be near although the meaning differs, as for "always" and "never". So a match's token
counts only as far as the model finds it as likely for this sentence as for the match's own source.
A translator's unusual word is unlikely for both, and passes. A word that translates what differs
is unlikely for this sentence alone, and does not.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from orchestrator.engines.causal import PromptedDecoder
from orchestrator.engines.decoder import CachedDecoder, NetworkDecoder
from orchestrator.families.weights import Weights
from orchestrator.overlays.view import View
from orchestrator.text.search import Example

# `benchmarks/memory.py --split valid` scores a change to these. A distance is 1 - cosine.
_NEIGHBOURS = 2
_TEMPERATURE = 0.05
_REACH = 0.3  # the matches' share falls from nearly all at distance 0 to nothing here
_MAX_SHARE = 0.99  # so that the model's own ranking still orders the other tokens

_READ_TOKENS = 400  # of examples in one batch
_SAMPLE = (16, 12)  # sentences and their tokens, for `Standardiser`


def decoder_for(view: View, weights: Weights, sources: Sequence[list[int]]) -> NetworkDecoder:
    kind = PromptedDecoder if view.architecture.is_causal else CachedDecoder
    return kind(view, weights, sources)


class Standardiser(NamedTuple):
    """Makes states comparable. In raw ones a few large features make every state look near."""

    mean: Tensor
    spread: Tensor

    @classmethod
    def of(cls, view: View, weights: Weights) -> Self:
        """Measured on random tokens, so that it depends on no text and on no batch."""
        allowed, seeded = torch.tensor(view.target.outputs), torch.Generator().manual_seed(0)
        rows = allowed[torch.randint(len(allowed), _SAMPLE, generator=seeded)].tolist()
        states = torch.cat(_read(view, weights, [Example(row, row) for row in rows]))
        return cls(states.mean(0), states.std(0) + 1e-6)

    def __call__(self, states: Tensor) -> Tensor:
        return normalize((states - self.mean) / self.spread, dim=-1)


class SteeredDecoder:
    """A decoder whose every sentence leans towards the targets of its own examples."""

    def __init__(
        self,
        view: View,
        weights: Weights,
        sources: Sequence[list[int]],
        examples: Sequence[Sequence[Example]],
        standardise: Standardiser,
    ) -> None:
        self._decoder, self._standardise = decoder_for(view, weights, sources), standardise
        self.tokens = self._decoder.tokens
        read = iter(_read(view, weights, [example for group in examples for example in group]))
        states = [torch.cat([next(read) for _ in group]) for group in examples]
        following = pad_sequence(
            [
                torch.tensor([token for one in group for token in (*one.target, view.ends[0])])
                for group in examples
            ],
            batch_first=True,
            padding_value=-1,
        ).to(self.tokens.device)
        self._keys = standardise(
            pad_sequence(states, batch_first=True)
        )  # [sentence, state, feature]
        self._columns = torch.searchsorted(self.tokens, following).clamp(max=len(self.tokens) - 1)
        # Padding, and tokens that this view cannot write, are farther than any real state.
        self._penalty = torch.where(self.tokens[self._columns] == following, 0.0, 4.0)
        self._in_match = pad_sequence(  # the probability of each token where it stands
            [
                self._decoder.output(rows).softmax(1).gather(1, columns[: len(rows), None])[:, 0]
                for rows, columns in zip(states, self._columns, strict=True)
            ],
            batch_first=True,
        )

    def step(self, tokens: Tensor) -> Tensor:
        states = self._decoder.advance(tokens)  # [sentence, hypothesis, feature]
        distances = 1 - self._standardise(states) @ self._keys.mT + self._penalty[:, None]
        nearest, places = distances.topk(min(_NEIGHBOURS, distances.shape[2]), largest=False)
        columns, in_match = (
            table[:, None].expand_as(distances).gather(2, places)
            for table in (self._columns, self._in_match)
        )
        probabilities = self._decoder.output(states).softmax(2)
        # Squared, because with the plain ratio "decrypt" still came out as "encrypt".
        trust = (probabilities.gather(2, columns) / (in_match + 1e-30)).clamp(max=1).square()
        closeness = (1 - nearest[..., :1] / _REACH).clamp(0, _MAX_SHARE)
        shares = closeness * (-nearest / _TEMPERATURE).softmax(2) * trust
        probabilities *= 1 - shares.sum(2, keepdim=True)
        return probabilities.scatter_add_(2, columns, shares).log_()

    def keep(self, sentences: Tensor, hypotheses: Tensor) -> None:
        self._decoder.keep(sentences, hypotheses)
        if len(sentences) < len(self._keys):
            self._keys, self._columns = self._keys[sentences], self._columns[sentences]
            self._penalty, self._in_match = self._penalty[sentences], self._in_match[sentences]


def _read(view: View, weights: Weights, examples: Sequence[Example]) -> list[Tensor]:
    """For each example, the states [token, feature] before its target's tokens and its end."""
    start, states = list(view.frame.start), dict[int, Tensor]()
    lengths = [len(example.source) + len(example.target) + 1 for example in examples]
    waiting = sorted(range(len(examples)), key=lambda place: -lengths[place])
    while waiting:
        size = max(1, _READ_TOKENS // lengths[waiting[0]])
        places, waiting = waiting[:size], waiting[size:]
        batch = [examples[place] for place in places]
        decoder = decoder_for(view, weights, [view.frame.around(one.source) for one in batch])
        read = decoder.read([start + one.target for one in batch])
        for place, one, rows in zip(places, batch, read, strict=True):
            states[place] = rows[len(start) - 1 : len(start) + len(one.target)]
    return [states[place] for place in range(len(examples))]
