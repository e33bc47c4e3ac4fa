"""Decoding with a causal model: after a prompt, with its cache."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from orchestrator.engines.decoder import NetworkDecoder, select_rows
from orchestrator.families.llama import LlamaStack
from orchestrator.families.stack import KeysValues
from orchestrator.families.weights import Weights
from orchestrator.overlays.view import View


class PromptedDecoder(NetworkDecoder):
    """Reads the prompts, and then extends several hypotheses of each sentence by a token a step.

    What comes before the sentence is read once for the batch, and a sentence's hypotheses share
    one copy of the keys and values of its prompt.
    """

    def __init__(self, view: View, weights: Weights, sources: Sequence[list[int]]) -> None:
        super().__init__(view, weights)
        stack, device = view.architecture.stack("decoder", weights), self._device
        assert isinstance(stack, LlamaStack)
        self._stack = stack
        self._prompt_cache: dict[str, KeysValues] = {}  # both caches are by attention block
        self._cache: dict[str, KeysValues] = {}
        self._padding = torch.zeros(1, 0, device=device)  # [sentence, position]: -inf or 0
        self._positions = torch.zeros(1, 1, dtype=torch.long, device=device)  # of the next token
        shared = len(view.frame.before)
        for parts in ([sources[0][:shared]], [source[shared:] for source in sources]):
            if any(parts):
                self.read(parts)

    def advance(self, tokens: Tensor) -> Tensor:
        stack, (sentences, beam) = self._stack, tokens.shape
        rotations = stack.rotations(self._positions.repeat_interleave(beam, 0))

        def by_sentence(rows: Tensor) -> Tensor:
            return torch.unflatten(rows, 0, (sentences, beam)).transpose(1, 2).flatten(2, 3)

        def by_hypothesis(rows: Tensor) -> Tensor:
            return torch.unflatten(rows, 2, (beam, -1)).transpose(1, 2).flatten(0, 1)

        def attend(block: str, states: Tensor) -> Tensor:
            queries, new = stack.projections(block, states, rotations)
            keys, values = self._cache[block] = _extended(self._cache.get(block), new)
            prompt_keys, prompt_values = self._prompt_cache[block]
            to_prompt = (
                stack.scores(by_sentence(queries), prompt_keys) + self._padding[:, None, None]
            )
            scores = torch.cat([by_hypothesis(to_prompt), stack.scores(queries, keys)], -1)
            on_prompt, on_output = scores.softmax(-1).tensor_split([prompt_keys.shape[2]], -1)
            from_prompt = by_hypothesis(_mixed(by_sentence(on_prompt), prompt_values))
            return stack.output(block, from_prompt + _mixed(on_output, values), 1)

        states = stack(tokens.reshape(-1, 1), 0, attend)
        self._positions = self._positions + 1
        return states.view(sentences, beam, -1)

    def keep(self, sentences: Tensor, hypotheses: Tensor) -> None:
        select_rows(self._cache, hypotheses)
        if len(sentences) < len(self._padding):
            select_rows(self._prompt_cache, sentences)
            self._padding, self._positions = self._padding[sentences], self._positions[sentences]

    def read(self, outputs: Sequence[list[int]]) -> Tensor:
        """Continue each sentence's prompt, or make several of the one that there is."""
        ids = self._padded(outputs)
        stack, (count, length), known = self._stack, ids.shape, self._padding.shape[1]
        rotations = stack.rotations(self._positions + torch.arange(length, device=ids.device))
        ahead = torch.full((length, known + length), -torch.inf, device=ids.device).triu(known + 1)
        hidden = ahead + pad(self._padding, (0, length))[:, None, None]

        def attend(block: str, states: Tensor) -> Tensor:
            queries, new = stack.projections(block, states, rotations)
            keys, values = self._prompt_cache[block] = _extended(self._prompt_cache.get(block), new)
            scores = stack.scores(queries, keys) + hidden.repeat(
                1, 1, queries.shape[2] // length, 1
            )
            return stack.output(block, _mixed(scores.softmax(-1), values), length)

        states = stack(ids.clamp(min=0), 0, attend)
        padding = torch.where(ids < 0, -torch.inf, 0.0)
        self._padding = torch.cat([self._padding.expand(count, -1), padding], 1)
        self._positions = self._positions + (ids >= 0).sum(1, keepdim=True)
        return states


def _mixed(shares: Tensor, values: Tensor) -> Tensor:
    """Torch gives a product over one position to Triton, which needs a C compiler."""
    return shares * values if shares.shape[-1] == 1 else shares @ values


def _extended(past: KeysValues | None, new: KeysValues) -> KeysValues:
    if past is None:
        return new
    keys, values = (
        torch.cat([old.expand(len(added), -1, -1, -1), added], 2)
        for old, added in zip(past, new, strict=True)
    )
    return keys, values
