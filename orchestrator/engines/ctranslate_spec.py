"""A view as a CTranslate2 model. Specs are not a stable API: parity with torch is tested."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from ctranslate2.specs import (
    Activation,
    RotaryScalingType,
    TransformerDecoderModelSpec,
    TransformerDecoderSpec,
    TransformerEncoderSpec,
    TransformerSpec,
)

from orchestrator.engines.balance import OutputLayer
from orchestrator.engines.causal import attention_cap, is_gemma, query_scale, rope_of
from orchestrator.engines.transformer import SANDWICHED, activation_name, position_table
from orchestrator.families.architecture import BIAS, HEAD, Architecture
from orchestrator.families.shape import head_width
from orchestrator.families.weights import Weights
from orchestrator.overlays.view import View

_ACTIVATIONS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gelu_new": Activation.GELUTanh,
    "gelu_pytorch_tanh": Activation.GELUTanh,
    "silu": Activation.SWISH,
    "swish": Activation.SWISH,
}
_ROPE_SCALINGS = {
    "default": RotaryScalingType.Linear,
    "linear": RotaryScalingType.Linear,
    "llama3": RotaryScalingType.Llama3,
}
_NEVER = -1e9  # the output bias of a token that must not be produced


def is_expressible(view: View) -> bool:
    """Whether CTranslate2 has all the layers that the view's network needs."""
    config = view.architecture.config
    heads_agree = config.get("encoder_attention_heads") == config.get("decoder_attention_heads")
    has_activation = activation_name(view.architecture) in _ACTIVATIONS
    return heads_agree and has_activation and not view.has_adapters


def assemble(
    view: View, source_names: Sequence[str], target_names: Sequence[str], for_int8: bool
) -> TransformerSpec | TransformerDecoderModelSpec:
    """A float32 model whose output layer holds only the target language's rows."""
    if view.architecture.is_causal:
        return _assemble_causal(view, target_names, for_int8)
    architecture, weights, framing = view.architecture, view.weights(), view.vocabulary.framing
    stacks = _T5Stacks if architecture.family == "t5" else _BartStacks
    spec = stacks(architecture, weights).spec()

    # The decoder reads its first token and CTranslate2 insists on an unknown one.
    outputs, start = set(view.target.outputs), view.frame.start[0]
    rows = sorted(outputs | {start, framing.unknown})
    bias = torch.tensor([0.0 if row in outputs else _NEVER for row in rows])
    spec.encoder.embeddings[0].weight = weights[architecture.embedding("encoder")]
    tables = architecture.embedding("decoder"), architecture.kept_as(HEAD)
    whole = len(rows) == view.vocabulary.size
    cut = {name: weights[name] if whole else weights[name][rows] for name in set(tables)}
    spec.decoder.embeddings.weight, spec.decoder.projection.weight = map(cut.get, tables)
    spec.decoder.projection.bias = bias + weights[BIAS][rows, 0] if BIAS in weights else bias
    if architecture.output_scale != 1:
        spec.decoder.scale_outputs = architecture.output_scale
    if for_int8:
        _balance(spec.decoder)

    spec.register_source_vocabulary(list(source_names))
    spec.register_target_vocabulary([target_names[row] for row in rows])
    spec.config.unk_token = target_names[framing.unknown]
    spec.config.eos_token = target_names[framing.end]
    spec.config.bos_token = spec.config.decoder_start_token = target_names[start]
    spec.config.layer_norm_epsilon = architecture.config.get("layer_norm_epsilon")
    spec.validate()
    spec.optimize()  # stores tied tables once
    return spec


def _assemble_causal(
    view: View, names: Sequence[str], for_int8: bool
) -> TransformerDecoderModelSpec:
    """Its one vocabulary begins with the rows that it may write, which are its output layer."""
    architecture, weights, framing = view.architecture, view.weights(), view.vocabulary.framing
    decoder = _CausalLayers(architecture, weights).decoder()
    outputs = set(view.target.outputs)
    written = sorted(outputs.union(view.frame.start))  # a search's first token must be among them
    rows = written + sorted(set(range(view.vocabulary.size)).difference(written))
    decoder.embeddings.weight = weights[architecture.embedding("decoder")][rows]
    decoder.projection.weight = weights[architecture.kept_as(HEAD)][written]
    decoder.projection.bias = torch.tensor([0.0 if row in outputs else _NEVER for row in written])
    if cap := architecture.logit_cap:
        decoder.final_logit_softcapping = np.float32(cap)
    elif for_int8:  # balancing shifts the logits, which a cap would notice
        _balance(decoder)

    spec = TransformerDecoderModelSpec(decoder)
    spec.register_vocabulary([names[row] for row in rows])
    spec.config.unk_token = spec.config.bos_token = names[framing.unknown]
    spec.config.eos_token = names[framing.end]
    spec.config.layer_norm_epsilon = architecture.config["rms_norm_eps"]
    spec.validate()
    spec.optimize()
    return spec


def _balance(decoder: TransformerDecoderSpec) -> None:
    norm = decoder.layer_norm if decoder.pre_norm else decoder.layer[-1].ffn.layer_norm
    shift = getattr(norm, "beta", torch.zeros_like(norm.gamma))
    layer = OutputLayer(norm.gamma, shift, decoder.projection.weight).balanced()
    norm.gamma, decoder.projection.weight = layer.gain, layer.rows
    if hasattr(norm, "beta"):
        norm.beta = layer.shift


class _Layers:
    """Fills the parts of a spec from weights under transformers' names."""

    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        self._architecture = architecture
        self._config = architecture.config
        self._weights = weights

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma = self._weights[f"{name}.weight"]
        if f"{name}.bias" in self._weights:
            spec.beta = self._weights[f"{name}.bias"]

    def _linear(self, spec: Any, *names: str) -> None:
        spec.weight = torch.cat([self._weights[f"{name}.weight"] for name in names])
        if f"{names[0]}.bias" in self._weights:
            spec.bias = torch.cat([self._weights[f"{name}.bias"] for name in names])

    def _attention(self, spec: Any, norm: str, projections: Sequence[str]) -> None:
        """Self-attention fuses query, key and value; cross-attention only the last two."""
        self._norm(spec.layer_norm, norm)
        query, key, value, out = projections
        fused = [[query, key, value]] if len(spec.linear) == 2 else [[query], [key, value]]
        for part, names in zip(spec.linear, [*fused, [out]], strict=True):
            self._linear(part, *names)


class _Stacks(_Layers, ABC):
    """An encoder and a decoder."""

    def spec(self) -> TransformerSpec:
        encoder, decoder = (
            self._stack(kind, side, _ACTIVATIONS[activation_name(self._architecture)])
            for kind, side in (
                (TransformerEncoderSpec, "encoder"),
                (TransformerDecoderSpec, "decoder"),
            )
        )
        return TransformerSpec(encoder, decoder)

    @abstractmethod
    def _stack(self, kind: Any, side: str, activation: Activation) -> Any: ...


class _BartStacks(_Stacks):
    def _stack(self, kind: Any, side: str, activation: Activation) -> Any:
        family, config, prefix = self._architecture.family, self._config, f"model.{side}"
        stack = kind(
            config[f"{side}_layers"],
            config[f"{side}_attention_heads"],
            pre_norm=family != "marian",
            activation=activation,
            layernorm_embedding=family == "mbart",
        )
        stack.scale_embeddings = bool(config["scale_embedding"])
        stack.position_encodings.encodings = position_table(self._architecture, self._weights, side)
        for norm in ("layer_norm", "layernorm_embedding"):
            if hasattr(stack, norm):
                self._norm(getattr(stack, norm), f"{prefix}.{norm}")
        for index, layer in enumerate(stack.layer):
            name = f"{prefix}.layers.{index}"
            for attribute, block in (
                ("self_attention", "self_attn"),
                ("attention", "encoder_attn"),
            ):
                if hasattr(layer, attribute):
                    projections = [f"{name}.{block}.{x}_proj" for x in ("q", "k", "v", "out")]
                    self._attention(
                        getattr(layer, attribute), f"{name}.{block}_layer_norm", projections
                    )
            self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            self._linear(layer.ffn.linear_0, f"{name}.fc1")
            self._linear(layer.ffn.linear_1, f"{name}.fc2")
        return stack


class _T5Stacks(_Stacks):
    def _stack(self, kind: Any, side: str, activation: Activation) -> Any:
        config = self._config
        stack = kind(
            config["num_layers" if side == "encoder" else "num_decoder_layers"],
            config["num_heads"],
            activation=activation,
            ffn_glu=config["is_gated_act"],
            relative_attention_bias=True,
            rms_norm=True,
        )
        stack.scale_embeddings = False
        self._norm(stack.layer_norm, f"{side}.final_layer_norm")
        distances = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        for index, layer in enumerate(stack.layer):
            blocks = [(layer.self_attention, "SelfAttention")]
            blocks += [(layer.attention, "EncDecAttention")] if side == "decoder" else []
            for place, (attention, block) in enumerate(blocks):
                name = f"{side}.block.{index}.layer.{place}"
                self._attention(
                    attention, f"{name}.layer_norm", [f"{name}.{block}.{x}" for x in "qkvo"]
                )
                attention.queries_scale = 1.0
            layer.self_attention.relative_attention_bias = self._weights[distances]
            layer.self_attention.relative_attention_max_distance = np.int32(
                config["relative_attention_max_distance"]
            )
            name = f"{side}.block.{index}.layer.{len(blocks)}"
            self._norm(layer.ffn.layer_norm, f"{name}.layer_norm")
            inner = (
                {"linear_0": "wi_0", "linear_0_noact": "wi_1"}
                if config["is_gated_act"]
                else {"linear_0": "wi"}
            )
            for attribute, matrix in (inner | {"linear_1": "wo"}).items():
                self._linear(getattr(layer.ffn, attribute), f"{name}.DenseReluDense.{matrix}")
        return stack


class _CausalLayers(_Layers):
    """No sequence is longer than a sliding window, so none is set."""

    def decoder(self) -> TransformerDecoderSpec:
        architecture, config = self._architecture, self._config
        is_sandwiched, rope = architecture.family in SANDWICHED, rope_of(config, 0)
        decoder = TransformerDecoderSpec(
            config["num_hidden_layers"],
            config["num_attention_heads"],
            activation=_ACTIVATIONS[activation_name(architecture)],
            with_encoder_attention=False,
            ffn_glu=True,
            rms_norm=True,
            rotary_dim=0,  # the whole head
            rotary_interleave=False,
            rotary_scaling_type=_ROPE_SCALINGS[rope["rope_type"]],
            original_max_position_embeddings=rope.get("original_max_position_embeddings", 0),
            pre_post_layer_norm=is_sandwiched,
            num_heads_kv=config["num_key_value_heads"],
            head_dim=head_width(config),
            qk_norm="model.layers.0.self_attn.q_norm.weight" in self._weights,
        )
        decoder.scale_embeddings = is_gemma(architecture)
        self._norm(decoder.layer_norm, "model.norm")
        for index, (layer, name) in enumerate(zip(decoder.layer, architecture.layers, strict=True)):
            self._self_attention(layer.self_attention, f"{name}.self_attn", index)
            if is_sandwiched:
                for norm in ("input", "post_attention", "pre_feedforward", "post_feedforward"):
                    self._norm(getattr(layer, f"{norm}_layer_norm"), f"{name}.{norm}_layernorm")
            else:
                self._norm(layer.self_attention.layer_norm, f"{name}.input_layernorm")
                self._norm(layer.ffn.layer_norm, f"{name}.post_attention_layernorm")
            self._linear(layer.ffn.linear_0, f"{name}.mlp.gate_proj")
            self._linear(layer.ffn.linear_0_noact, f"{name}.mlp.up_proj")
            self._linear(layer.ffn.linear_1, f"{name}.mlp.down_proj")
        return decoder

    def _self_attention(self, spec: Any, name: str, index: int) -> None:
        self._linear(spec.linear[0], *(f"{name}.{letter}_proj" for letter in "qkv"))
        self._linear(spec.linear[1], f"{name}.o_proj")
        for norm in ("q_norm", "k_norm"):
            if hasattr(spec, norm):
                self._norm(getattr(spec, norm), f"{name}.{norm}")
        spec.queries_scale = np.float32(query_scale(self._config))
        if cap := attention_cap(self._architecture):
            spec.attn_logit_softcapping = np.float32(cap)
        rope = rope_of(self._config, index)
        spec.rotary_base = np.float32(rope["rope_theta"])
        # The layers of one model may differ, and no scaling is a linear one by 1.
        spec.rotary_scaling_type = np.int8(_ROPE_SCALINGS[rope["rope_type"]])
        spec.rotary_scaling_factor = np.float32(
            1 if rope["rope_type"] == "default" else rope["factor"]
        )
        if rope["rope_type"] == "llama3":
            spec.rotary_low_freq_factor = np.float32(rope["low_freq_factor"])
            spec.rotary_high_freq_factor = np.float32(rope["high_freq_factor"])

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma = self._weights[f"{name}.weight"] + is_gemma(self._architecture)
