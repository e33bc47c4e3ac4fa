"""The network that mBART, M2M-100, NLLB, Marian and Lingraft's own bases have in common.

It is a base class, and reads no vocabulary: transformers' model type `bart` is not supported.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from torch import Tensor

from orchestrator.families.family import Family, SpecWriter
from orchestrator.families.shape import ATTENDED_TOKENS, Shape
from orchestrator.families.stack import Attend, Stack
from orchestrator.families.weights import Weights


class Bart(Family):
    pre_norm: ClassVar[bool] = True  # it normalises before each block, and not after
    normalises_embeddings: ClassVar[bool] = False
    dropout_after = ".out_proj", ".fc2"

    def prefix(self, side: str) -> str:
        return f"model.{side}"

    def layers(self, side: str) -> list[str]:
        return [f"model.{side}.layers.{n}" for n in range(self.config[f"{side}_layers"])]

    @property
    def activation(self) -> str:
        return str(self.config["activation_function"])

    @property
    def shape(self) -> Shape:
        config, width = self.config, self.config["d_model"]
        weights, activations, lora_weights = {}, 0, 0
        for side, attentions in (("encoder", 1), ("decoder", 2)):
            count, hidden = config[f"{side}_layers"], config[f"{side}_ffn_dim"]
            weights[side] = count * width * (4 * attentions * width + 2 * hidden)
            lora_weights += count * (8 * attentions * width + 2 * (width + hidden))
            feed_forward = 3 * width + (1 if self.activation == "relu" else 2) * hidden
            activations += count * (attentions * (7 * width + ATTENDED_TOKENS) + feed_forward)
        return Shape(
            width=width,
            feed_forward=config["encoder_ffn_dim"],
            heads=config["encoder_attention_heads"],
            layers=config["encoder_layers"] + config["decoder_layers"],
            encoder_layers=config["encoder_layers"],
            activations=activations,
            lora_weights=lora_weights,
            **weights,
        )

    def positions(self, side: str, weights: Weights) -> Tensor:
        """The vector that is added to the token at each position. mBART's table has two more."""
        table = weights[f"model.{side}.embed_positions.weight"]
        return table[-self.config["max_position_embeddings"] :]

    def stack(self, side: str, weights: Weights, table: str) -> Stack:
        return _BartStack(self, side, weights, table)

    @property
    def suits_ctranslate2(self) -> bool:
        return bool(
            self.config["encoder_attention_heads"] == self.config["decoder_attention_heads"]
        )

    def spec(self, side: str, make: Any, writer: SpecWriter) -> Any:
        config, prefix = self.config, self.prefix(side)
        stack = make(
            config[f"{side}_layers"],
            config[f"{side}_attention_heads"],
            pre_norm=self.pre_norm,
            layernorm_embedding=self.normalises_embeddings,
        )
        stack.scale_embeddings = bool(config["scale_embedding"])
        stack.position_encodings.encodings = self.positions(side, writer.weights)
        for norm in ("layer_norm", "layernorm_embedding"):
            if hasattr(stack, norm):
                writer.norm(getattr(stack, norm), f"{prefix}.{norm}")
        for index, layer in enumerate(stack.layer):
            name = f"{prefix}.layers.{index}"
            for attribute, block in (
                ("self_attention", "self_attn"),
                ("attention", "encoder_attn"),
            ):
                if hasattr(layer, attribute):
                    projections = [f"{name}.{block}.{x}_proj" for x in ("q", "k", "v", "out")]
                    writer.attention(
                        getattr(layer, attribute), f"{name}.{block}_layer_norm", projections
                    )
            writer.norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            writer.linear(layer.ffn.linear_0, f"{name}.fc1")
            writer.linear(layer.ffn.linear_1, f"{name}.fc2")
        return stack


class _BartStack(Stack):
    _projections = ("q_proj", "k_proj", "v_proj", "out_proj")

    def __init__(self, family: Bart, side: str, weights: Weights, table: str) -> None:
        heads = family.config[f"{side}_attention_heads"]
        super().__init__(weights, table, family.layers(side), heads, family.activation)
        self._family, self._prefix = family, family.prefix(side)
        self._positions = family.positions(side, weights).to(self._table.device)

    def _start(self, embedded: Tensor, first: int) -> Tensor:
        scale: float = embedded.shape[-1] ** 0.5 if self._family.config["scale_embedding"] else 1.0
        states = scale * embedded + self._positions[first : first + embedded.shape[1]]
        if self._family.normalises_embeddings:
            return self._layer_norm(f"{self._prefix}.layernorm_embedding", states)
        return states

    def _layer(
        self, name: str, states: Tensor, to_self: Attend, to_source: Attend | None
    ) -> Tensor:
        for block, attend in ((f"{name}.self_attn", to_self), (f"{name}.encoder_attn", to_source)):
            if attend:
                states = self._residual(f"{block}_layer_norm", states, partial(attend, block))
        return self._residual(f"{name}.final_layer_norm", states, partial(self._feed_forward, name))

    def _finish(self, states: Tensor) -> Tensor:
        return (
            self._layer_norm(f"{self._prefix}.layer_norm", states)
            if self._family.pre_norm
            else states
        )

    def _residual(self, norm: str, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
        if self._family.pre_norm:
            return states + block(self._layer_norm(norm, states))
        return self._layer_norm(norm, states + block(states))

    def _feed_forward(self, name: str, states: Tensor) -> Tensor:
        return self._linear(f"{name}.fc2", self._activation(self._linear(f"{name}.fc1", states)))
