"""Decoding a batch one token at a time, with a key-value cache."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from orchestrator.families.architecture import BIAS, HEAD
from orchestrator.families.causal import capped
from orchestrator.families.stack import KeysValues, linear
from orchestrator.families.weights import Weights
from orchestrator.overlays.view import View


class Decoder(Protocol):
    """What a beam search needs of a network that has read a batch of sources."""

    @property
    def tokens(self) -> Tensor:
        """The token that each column of the logits stands for."""

    def step(self, tokens: Tensor) -> Tensor: ...

    def keep(self, sentences: Tensor, hypotheses: Tensor) -> None: ...


class OutputLayer:
    """Scores the tokens that the target language may use. `tokens` names each column."""

    def __init__(self, view: View, weights: Weights) -> None:
        table = weights[view.architecture.kept_as(HEAD)]
        allowed = torch.cat(
            [torch.arange(*span, device=table.device) for span in view.target.output_ranges]
        )
        bias = weights[BIAS][allowed, 0].float() if BIAS in weights else 0.0
        # Scoring a few rows in vain is cheaper than holding a copy of nearly all of them.
        if 4 * len(allowed) > 3 * (end := int(allowed[-1]) + 1):
            self.tokens, self._rows = torch.arange(end, device=table.device), table[:end]
        else:
            self.tokens, self._rows = allowed, table[allowed]
        self._bias = torch.full(self.tokens.shape, -torch.inf, device=table.device)
        self._bias[torch.searchsorted(self.tokens, allowed)] = bias
        self._scale, self._cap = view.architecture.family.output_scale, view.architecture.logit_cap

    def __call__(self, states: Tensor) -> Tensor:
        return capped(linear(states * self._scale, self._rows), self._cap).add_(self._bias)


class NetworkDecoder(ABC):
    """A view's network as a `Decoder`. Its states are those that the output layer gets."""

    def __init__(self, view: View, weights: Weights) -> None:
        self._view, self._weights = view, weights
        self._device = weights[view.architecture.kept_as(HEAD)].device

    @cached_property
    def output(self) -> OutputLayer:
        return OutputLayer(self._view, self._weights)

    @property
    def tokens(self) -> Tensor:
        return self.output.tokens

    def step(self, tokens: Tensor) -> Tensor:
        """The logits of what follows the hypotheses' newest `tokens` [sentence, hypothesis]."""
        return self.output(self.advance(tokens))

    @abstractmethod
    def advance(self, tokens: Tensor) -> Tensor:
        """The states [sentence, hypothesis, feature] after the hypotheses' newest `tokens`."""

    @abstractmethod
    def read(self, outputs: Sequence[list[int]]) -> Tensor:
        """The states [sentence, position, feature] after each token of whole outputs."""

    @abstractmethod
    def keep(self, sentences: Tensor, hypotheses: Tensor) -> None:
        """Go on with these sentences, and with these hypotheses, numbered across the batch."""

    def _padded(self, rows: Sequence[list[int]]) -> Tensor:
        """Token ids [row, position] on the network's device, with -1 for padding."""
        tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=-1).to(self._device)


class CachedDecoder(NetworkDecoder):
    """Encodes the sources, and then extends several hypotheses of each sentence by a token a step.

    A sentence's hypotheses share one copy of the keys and values of its source.
    """

    def __init__(self, view: View, weights: Weights, sources: Sequence[list[int]]) -> None:
        super().__init__(view, weights)
        self._stack = view.architecture.stack("decoder", weights)
        ids = self._padded(sources)
        self._padding = torch.where(ids < 0, -torch.inf, 0.0)[:, None, None]
        self._encoded = self._encode(view, weights, ids.clamp(min=0))
        self._source_cache: dict[str, KeysValues] = {}  # both caches are by attention block
        self._cache: dict[str, KeysValues] = {}
        self._position = 0

    def advance(self, tokens: Tensor) -> Tensor:
        positions = torch.arange(self._position + 1, device=tokens.device)
        bias = self._stack.position_bias(positions[-1:], positions)

        def attend_to_self(block: str, states: Tensor) -> Tensor:
            keys, values = self._stack.keys_values(block, states)
            if past := self._cache.get(block):
                keys, values = torch.cat([past[0], keys], 2), torch.cat([past[1], values], 2)
            self._cache[block] = keys, values
            return self._stack.attend(block, states, (keys, values), bias)

        def attend_to_source(block: str, states: Tensor) -> Tensor:
            if block not in self._source_cache:
                self._source_cache[block] = self._stack.keys_values(block, self._encoded)
            by_sentence = states.view(*tokens.shape, -1)
            seen = self._source_cache[block]
            return self._stack.attend(block, by_sentence, seen, self._padding).view_as(states)

        column = tokens.reshape(-1, 1)
        states = self._stack(column, self._position, attend_to_self, attend_to_source)
        self._position += 1
        return states.view(*tokens.shape, -1)

    def read(self, outputs: Sequence[list[int]]) -> Tensor:
        stack, ids = self._stack, self._padded(outputs).clamp(min=0)
        positions = torch.arange(ids.shape[1], device=ids.device)
        ahead = torch.where(positions > positions[:, None], -torch.inf, 0.0)
        relative = stack.position_bias(positions, positions)
        bias = ahead if relative is None else ahead + relative

        def attend_to_self(block: str, states: Tensor) -> Tensor:
            return stack.attend(block, states, stack.keys_values(block, states), bias)

        def attend_to_source(block: str, states: Tensor) -> Tensor:
            seen = stack.keys_values(block, self._encoded)
            return stack.attend(block, states, seen, self._padding)

        return stack(ids, 0, attend_to_self, attend_to_source)

    def keep(self, sentences: Tensor, hypotheses: Tensor) -> None:
        select_rows(self._cache, hypotheses)
        if len(sentences) < len(self._padding):
            select_rows(self._source_cache, sentences)
            self._padding = self._padding[sentences]

    def _encode(self, view: View, weights: Weights, ids: Tensor) -> Tensor:
        encoder = view.architecture.stack("encoder", weights)
        positions = torch.arange(ids.shape[1], device=ids.device)
        relative = encoder.position_bias(positions, positions)
        bias = self._padding if relative is None else self._padding + relative

        def attend(block: str, states: Tensor) -> Tensor:
            return encoder.attend(block, states, encoder.keys_values(block, states), bias)

        return encoder(ids, 0, attend)


def select_rows(cache: dict[str, KeysValues], rows: Tensor) -> None:
    for block, (keys, values) in cache.items():
        cache[block] = keys.index_select(0, rows), values.index_select(0, rows)
