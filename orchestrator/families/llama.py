"""Llama and Qwen, and the network that other causal families build on."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from orchestrator.errors import InputError
from orchestrator.families.causal import capped, keep_rope_exact
from orchestrator.families.chat import chat_vocabulary
from orchestrator.families.family import Family, SpecWriter
from orchestrator.families.shape import ATTENDED_TOKENS, Shape
from orchestrator.families.stack import Attend, KeysValues, Stack
from orchestrator.families.vocabularies import (
    Checkpoint,
)
from orchestrator.families.weights import Weights
from orchestrator.vocabulary.vocabulary import Vocabulary

_ROPE_TYPES = "default", "linear", "llama3"


class Llama(Family):
    title = "Llama"
    is_causal = True
    auto_class = "AutoModelForCausalLM"
    peft_task = "CAUSAL_LM"
    gpu_attention = "eager"  # `causal_states` brings its own
    dropout_after = ".o_proj", ".down_proj"

    scales_embeddings: ClassVar[bool] = False  # by the root of the width
    gain_offset: ClassVar[float] = 0  # what a norm adds to its stored gain
    is_sandwiched: ClassVar[bool] = False  # it normalises after each block as well as before

    def read_vocabulary(self, checkpoint: Checkpoint) -> Vocabulary:
        """Refuses the variants of a family that the engines would compute wrongly."""
        for rope in map(self.rope, range(self.config["num_hidden_layers"])):
            if rope["rope_type"] not in _ROPE_TYPES or rope.get("partial_rotary_factor", 1) != 1:
                raise InputError(
                    f"its RoPE scaling, {rope['rope_type']}, is not supported, only "
                    f"{', '.join(_ROPE_TYPES)} over whole heads; if it was added for long "
                    "contexts, remove it from config.json"
                )
        if self.config.get("use_bidirectional_attention"):
            raise InputError("its attention is bidirectional, so it cannot write text")
        return chat_vocabulary(checkpoint.config, checkpoint.tokenizer, checkpoint.base)

    def prefix(self, side: str) -> str:
        return "model"

    def layers(self, side: str) -> list[str]:
        count = self.config["num_hidden_layers"] if side == "decoder" else 0
        return [f"model.layers.{n}" for n in range(count)]

    @property
    def activation(self) -> str:
        return str(self.config.get("hidden_activation" if self.is_sandwiched else "hidden_act"))

    @property
    def norm_epsilon(self) -> float:
        return float(self.config["rms_norm_eps"])

    @property
    def head_width(self) -> int:
        config = self.config
        return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])

    @property
    def query_scale(self) -> float:
        return float(self.config.get("query_pre_attn_scalar", self.head_width) ** -0.5)

    @property
    def attention_cap(self) -> float | None:
        """The soft cap on attention scores, if it has one."""
        return None

    def rope(self, layer: int) -> Mapping[str, Any]:
        """The layer's RoPE parameters. Gemma 3's local layers have others than its global ones."""
        rope: Mapping[str, Any] = self.config["rope_parameters"]
        return rope if "rope_type" in rope else rope[self.config["layer_types"][layer]]

    @property
    def shape(self) -> Shape:
        config, heads = self.config, self.config["num_attention_heads"]
        width, hidden = config["hidden_size"], config["intermediate_size"]
        queries, keys = self.head_width * heads, self.head_width * config["num_key_value_heads"]
        kept = 10 * width + 4 * queries + 8 * keys + 4 * hidden + 2 * heads * ATTENDED_TOKENS
        layers = config["num_hidden_layers"]
        weights = layers * width * (2 * queries + 2 * keys + 3 * hidden)
        # Each target token comes with about one of the source, which takes the same way.
        activations = 2 * layers * kept
        lora_weights = layers * (7 * width + 2 * queries + 2 * keys + 3 * hidden)
        return Shape(width, hidden, heads, layers, 0, weights, activations, lora_weights)

    def prepare(self, network: Any, device: torch.device) -> None:
        keep_rope_exact(network, device)

    def stack(self, side: str, weights: Weights, table: str) -> Stack:
        return LlamaStack(self, weights, table)

    def spec(self, side: str, make: Any, writer: SpecWriter) -> Any:
        """No sequence is longer than a sliding window, so none is set."""
        config, rope = self.config, self.rope(0)
        norm = partial(writer.norm, gain_offset=self.gain_offset)
        decoder = make(
            config["num_hidden_layers"],
            config["num_attention_heads"],
            with_encoder_attention=False,
            ffn_glu=True,
            rms_norm=True,
            rotary_dim=0,  # the whole head
            rotary_interleave=False,
            rotary_scaling_type=_rotary_scaling(rope),
            original_max_position_embeddings=rope.get("original_max_position_embeddings", 0),
            pre_post_layer_norm=self.is_sandwiched,
            num_heads_kv=config["num_key_value_heads"],
            head_dim=self.head_width,
            qk_norm="model.layers.0.self_attn.q_norm.weight" in writer.weights,
        )
        decoder.scale_embeddings = self.scales_embeddings
        norm(decoder.layer_norm, "model.norm")
        for index, (layer, name) in enumerate(zip(decoder.layer, self.layers(side), strict=True)):
            self._attention_spec(layer.self_attention, f"{name}.self_attn", index, writer)
            if self.is_sandwiched:
                for place in ("input", "post_attention", "pre_feedforward", "post_feedforward"):
                    norm(getattr(layer, f"{place}_layer_norm"), f"{name}.{place}_layernorm")
            else:
                norm(layer.self_attention.layer_norm, f"{name}.input_layernorm")
                norm(layer.ffn.layer_norm, f"{name}.post_attention_layernorm")
            writer.linear(layer.ffn.linear_0, f"{name}.mlp.gate_proj")
            writer.linear(layer.ffn.linear_0_noact, f"{name}.mlp.up_proj")
            writer.linear(layer.ffn.linear_1, f"{name}.mlp.down_proj")
        return decoder

    def _attention_spec(self, spec: Any, name: str, index: int, writer: SpecWriter) -> None:
        writer.linear(spec.linear[0], *(f"{name}.{letter}_proj" for letter in "qkv"))
        writer.linear(spec.linear[1], f"{name}.o_proj")
        for norm in ("q_norm", "k_norm"):
            if hasattr(spec, norm):
                writer.norm(getattr(spec, norm), f"{name}.{norm}", self.gain_offset)
        spec.queries_scale = np.float32(self.query_scale)
        if cap := self.attention_cap:
            spec.attn_logit_softcapping = np.float32(cap)
        rope = self.rope(index)
        spec.rotary_base = np.float32(rope["rope_theta"])
        # The layers of one model may differ, and no scaling is a linear one by 1.
        spec.rotary_scaling_type = np.int8(_rotary_scaling(rope))
        spec.rotary_scaling_factor = np.float32(
            1 if rope["rope_type"] == "default" else rope["factor"]
        )
        if rope["rope_type"] == "llama3":
            spec.rotary_low_freq_factor = np.float32(rope["low_freq_factor"])
            spec.rotary_high_freq_factor = np.float32(rope["high_freq_factor"])


class Qwen2(Llama):
    title = "Qwen 2"
    tokenizer_class = "PreTrainedTokenizerFast"  # `AutoTokenizer` would ignore the files


class Qwen3(Llama):
    title = "Qwen 3"


def _rotary_scaling(rope: Mapping[str, Any]) -> Any:
    from ctranslate2.specs import RotaryScalingType

    return RotaryScalingType.Llama3 if rope["rope_type"] == "llama3" else RotaryScalingType.Linear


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


class LlamaStack(Stack):
    """`engines/causal.py` puts attention together from the public methods."""

    def __init__(self, family: Llama, weights: Weights, table: str) -> None:
        layers, heads = family.layers("decoder"), family.config["num_attention_heads"]
        super().__init__(weights, table, layers, heads, family.activation)
        self._family, self._width = family, family.head_width
        self._shared_heads = family.config["num_key_value_heads"]
        ropes = map(family.rope, range(len(layers)))
        by_layer = torch.stack([_frequencies(rope, self._width) for rope in ropes])
        distinct, kinds = by_layer.unique(dim=0, return_inverse=True)
        self._frequencies = distinct.to(self._table.device)
        self._kinds = {f"{name}.self_attn": int(kinds[n]) for n, name in enumerate(self._layers)}

    def rotations(self, positions: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Cosines and sines for `positions` [row, token], for each kind of layer."""
        angles = (positions[:, None, :, None] * kind for kind in self._frequencies)
        return [(angle.cos(), angle.sin()) for angle in angles]

    def projections(
        self, block: str, states: Tensor, rotations: Sequence[tuple[Tensor, Tensor]]
    ) -> tuple[Tensor, KeysValues]:
        """Queries are [row, head of the keys, head in its group and token, feature], and scaled."""
        cosine, sine = rotations[self._kinds[block]]

        def heads(letter: str) -> Tensor:
            flat = self._linear(f"{block}.{letter}_proj", states)
            return torch.unflatten(flat, 2, (-1, self._width)).transpose(1, 2)

        def rotated(letter: str) -> Tensor:
            plain, norm = heads(letter), f"{block}.{letter}_norm"
            plain = self._norm(norm, plain) if f"{norm}.weight" in self._weights else plain
            one, two = plain.chunk(2, -1)
            return torch.cat([one * cosine - two * sine, two * cosine + one * sine], -1)

        queries = rotated("q").reshape(len(states), self._shared_heads, -1, self._width)
        return queries * self._family.query_scale, (rotated("k"), heads("v"))

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        return capped(queries @ keys.mT, self._family.attention_cap)

    def output(self, block: str, mixed: Tensor, tokens: int) -> Tensor:
        """From attention's result, in the shape of the queries."""
        by_head = mixed.reshape(len(mixed), -1, tokens, self._width)
        return self._linear(f"{block}.o_proj", by_head.transpose(1, 2).flatten(2))

    def _start(self, embedded: Tensor, first: int) -> Tensor:
        return (
            embedded * math.sqrt(embedded.shape[-1]) if self._family.scales_embeddings else embedded
        )

    def _layer(
        self, name: str, states: Tensor, to_self: Attend, to_source: Attend | None
    ) -> Tensor:
        attended = to_self(f"{name}.self_attn", self._norm(f"{name}.input_layernorm", states))
        if not self._family.is_sandwiched:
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
        return self._rms_norm(name, states, self._family.norm_epsilon, self._family.gain_offset)
