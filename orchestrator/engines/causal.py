"""The forward pass of Llama, Qwen and Gemma, and decoding after a prompt with its cache."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from orchestrator.engines.decoder import OutputLayer, select_rows
from orchestrator.engines.transformer import SANDWICHED, Attend, KeysValues, Stack
from orchestrator.families.architecture import Architecture
from orchestrator.families.causal import capped
from orchestrator.families.shape import head_width
from orchestrator.families.weights import Weights
from orchestrator.overlays.view import View


def query_scale(config: Mapping[str, Any]) -> float:
    return float(config.get("query_pre_attn_scalar", head_width(config)) ** -0.5)


def rope_of(config: Mapping[str, Any], layer: int) -> Mapping[str, Any]:
    """Gemma 3 has other parameters for its local layers than for its global ones."""
    rope: Mapping[str, Any] = config["rope_parameters"]
    return rope if "rope_type" in rope else rope[config["layer_types"][layer]]


def attention_cap(architecture: Architecture) -> float | None:
    """Gemma 3's configuration has the key too, but its attention never uses it."""
    return (
        architecture.config["attn_logit_softcapping"] if architecture.family == "gemma2" else None
    )


def is_gemma(architecture: Architecture) -> bool:
    """Gemma scales its embeddings, and stores each norm's gain less one."""
    return architecture.family.startswith("gemma")


def _frequencies(rope: Mapping[str, Any], width: int) -> Tensor:
    usual: Tensor = 1 / rope["rope_theta"] ** (torch.arange(0, width, 2) / width)
    if rope["rope_type"] == "default":
        return usual
    slowed: Tensor = usual / rope["factor"]
    if rope["rope_type"] == "linear":
        return slowed
    # Llama 3 slows those that turned few times within its first context length, and no others.
    turns = usual * rope["original_max_position_embeddings"] / (2 * math.pi)
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    return slowed.lerp(usual, ((turns - low) / (high - low)).clamp(0, 1))


class _CausalStack(Stack):
    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__(architecture, weights, "decoder")
        self._width, self._shared_heads = (
            head_width(self._config),
            self._config["num_key_value_heads"],
        )
        ropes = (rope_of(self._config, n) for n in range(len(self._layers)))
        table = torch.stack([_frequencies(rope, self._width) for rope in ropes])
        distinct, kinds = table.unique(dim=0, return_inverse=True)
        self._frequencies = distinct.to(weights[architecture.embedding("decoder")].device)
        self._kinds = {f"{name}.self_attn": int(kinds[n]) for n, name in enumerate(self._layers)}

    def rotations(self, positions: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Cosines and sines for `positions` [row, token], for each kind of layer."""
        angles = (positions[:, None, :, None] * each for each in self._frequencies)
        return [(each.cos(), each.sin()) for each in angles]

    def projections(
        self, block: str, states: Tensor, rotations: Sequence[tuple[Tensor, Tensor]]
    ) -> tuple[Tensor, KeysValues]:
        """Queries are [row, head of the keys, head in its group and token, feature], and scaled."""
        cosine, sine = rotations[self._kinds[block]]

        def heads(letter: str) -> Tensor:
            flat = self._linear(f"{block}.{letter}_proj", states)
            return torch.unflatten(flat, 2, (-1, self._width)).transpose(1, 2)

        def rotated(letter: str) -> Tensor:
            own, norm = heads(letter), f"{block}.{letter}_norm"
            own = self._norm(norm, own) if f"{norm}.weight" in self._weights else own
            one, two = own.chunk(2, -1)
            return torch.cat([one * cosine - two * sine, two * cosine + one * sine], -1)

        queries = rotated("q").reshape(len(states), self._shared_heads, -1, self._width)
        return queries * query_scale(self._config), (rotated("k"), heads("v"))

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        return capped(queries @ keys.mT, attention_cap(self._architecture))

    def output(self, block: str, mixed: Tensor, tokens: int) -> Tensor:
        """From attention's result, in the shape of the queries."""
        by_head = mixed.reshape(len(mixed), -1, tokens, self._width)
        return self._linear(f"{block}.o_proj", by_head.transpose(1, 2).flatten(2))

    def _start(self, embedded: Tensor, first: int) -> Tensor:
        return (
            embedded * math.sqrt(embedded.shape[-1]) if is_gemma(self._architecture) else embedded
        )

    def _layer(self, name: str, states: Tensor, own: Attend, source: Attend | None) -> Tensor:
        attended = own(f"{name}.self_attn", self._norm(f"{name}.input_layernorm", states))
        if self._architecture.family not in SANDWICHED:
            states = states + attended
            inner = self._norm(f"{name}.post_attention_layernorm", states)
            return states + self._feed_forward(f"{name}.mlp", inner)
        states = states + self._norm(f"{name}.post_attention_layernorm", attended)
        inner = self._norm(f"{name}.pre_feedforward_layernorm", states)
        fed = self._feed_forward(f"{name}.mlp", inner)
        return states + self._norm(f"{name}.post_feedforward_layernorm", fed)

    def _finish(self, states: Tensor) -> Tensor:
        return self._norm("model.norm", states)

    def _feed_forward(self, name: str, states: Tensor) -> Tensor:
        gate = self._activation(self._linear(f"{name}.gate_proj", states))
        return self._linear(f"{name}.down_proj", gate * self._linear(f"{name}.up_proj", states))

    def _norm(self, name: str, states: Tensor) -> Tensor:
        gain = self._weights[f"{name}.weight"].float()
        gain = gain + 1 if is_gemma(self._architecture) else gain
        return functional.rms_norm(states, gain.shape, gain, self._config["rms_norm_eps"])


class PromptedDecoder:
    """Reads the prompts, and then extends several hypotheses of each sentence by a token a step.

    What comes before the sentence is read once for the batch, and a sentence's hypotheses share
    one copy of the keys and values of its prompt.
    """

    def __init__(self, view: View, weights: Weights, sources: Sequence[list[int]]) -> None:
        self._output = OutputLayer(view, weights)
        self.tokens = self._output.tokens
        self._stack, device = _CausalStack(view.architecture, weights), self.tokens.device
        self._prompt_cache: dict[str, KeysValues] = {}  # both caches are by attention block
        self._cache: dict[str, KeysValues] = {}
        self._padding = torch.zeros(1, 0, device=device)  # [sentence, position]: -inf or 0
        self._positions = torch.zeros(1, 1, dtype=torch.long, device=device)  # of the next token
        shared = len(view.frame.before)
        for parts in ([sources[0][:shared]], [source[shared:] for source in sources]):
            if any(parts):
                self._read(parts)

    def step(self, tokens: Tensor) -> Tensor:
        """The logits of what follows the hypotheses' newest `tokens` [sentence, hypothesis]."""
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
            on_prompt, on_own = scores.softmax(-1).tensor_split([prompt_keys.shape[2]], -1)
            from_prompt = by_hypothesis(_mixed(by_sentence(on_prompt), prompt_values))
            return stack.output(block, from_prompt + _mixed(on_own, values), 1)

        states = stack(tokens.reshape(-1, 1), 0, attend)
        self._positions = self._positions + 1
        return self._output(states.view(sentences, beam, -1))

    def keep(self, sentences: Tensor, hypotheses: Tensor) -> None:
        """Go on with these sentences, and with these hypotheses, numbered across the batch."""
        select_rows(self._cache, hypotheses)
        if len(sentences) < len(self._padding):
            select_rows(self._prompt_cache, sentences)
            self._padding, self._positions = self._padding[sentences], self._positions[sentences]

    def _read(self, parts: Sequence[list[int]]) -> None:
        """Continue each sentence's prompt, or make several of the one that there is."""
        rows = [torch.tensor(part, dtype=torch.long) for part in parts]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1).to(self.tokens.device)
        stack, (count, length), known = self._stack, ids.shape, self._padding.shape[1]
        rotations = stack.rotations(self._positions + torch.arange(length, device=ids.device))
        ahead = torch.full((length, known + length), -torch.inf, device=ids.device).triu(known + 1)

        def attend(block: str, states: Tensor) -> Tensor:
            queries, new = stack.projections(block, states, rotations)
            keys, values = self._prompt_cache[block] = _extended(self._prompt_cache.get(block), new)
            scores = stack.scores(queries, keys) + ahead.repeat(queries.shape[2] // length, 1)
            return stack.output(block, _mixed(scores.softmax(-1), values), length)

        stack(ids.clamp(min=0), 0, attend)
        padding = torch.where(ids < 0, -torch.inf, 0.0)
        self._padding = torch.cat([self._padding.expand(count, -1), padding], 1)
        self._positions = self._positions + (ids >= 0).sum(1, keepdim=True)


def _mixed(shares: Tensor, values: Tensor) -> Tensor:
    """Torch gives a product over one position to Triton, which needs a C compiler."""
    return shares * values if shares.shape[-1] == 1 else shares @ values


def _extended(past: KeysValues | None, new: KeysValues) -> KeysValues:
    if past is None:
        return new
    keys, values = (
        torch.cat([old.expand(len(own), -1, -1, -1), own], 2)
        for old, own in zip(past, new, strict=True)
    )
    return keys, values
