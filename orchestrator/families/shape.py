"""A network's sizes, on which time and memory depend. It takes neither weights nor torch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from orchestrator.families.architecture import CAUSAL_FAMILIES
from orchestrator.plan.settings import Dimensions

_ROW_TOKENS = 128  # what a token attends over in a packed row, if some sentence is long


@dataclass(frozen=True)
class Shape:
    """A network, as far as its cost depends on it."""

    size: Dimensions
    rows: int  # of the embedding table
    outputs: int  # the rows that the target language may produce
    is_causal: bool = (
        False  # then every token passes through all layers, of which `size` has two halves
    )

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """From a transformers configuration, and as yet without rows."""
        return cls(_dimensions(config), 0, 0, _is_causal(config))

    @property
    def encoder(self) -> int:
        """The weights of its matrices, which are also its multiplications for a token."""
        width = self.size.width
        return self.size.encoder_layers * width * (4 * width + 2 * self.size.feed_forward)

    @property
    def decoder(self) -> int:
        width = self.size.width
        return self.size.decoder_layers * width * (8 * width + 2 * self.size.feed_forward)

    @property
    def weights(self) -> int:
        return self.encoder + self.decoder + self.rows * self.size.width

    def products(self, source: float, target: float) -> float:
        """The multiplications of a forward pass over so many tokens on each side."""
        layers = source * self.encoder + target * self.decoder
        if self.is_causal:
            layers = (source + target) * (self.encoder + self.decoder)
        return layers + target * self.outputs * self.size.width


class LayerSizes(NamedTuple):
    """What the memory for training depends on."""

    width: int
    layers: int
    weights: int  # in all layers
    activations: int  # the values that all layers keep of one position, for the backward pass

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        if _is_causal(config):
            width, layers = config["hidden_size"], config["num_hidden_layers"]
            queries, keys = _attention_widths(config)
            hidden = config["intermediate_size"]
            kept = 10 * width + 4 * queries + 8 * keys + 4 * hidden
            kept += 2 * config["num_attention_heads"] * _ROW_TOKENS
            # Each target token comes with about one of the source, which takes the same way.
            return cls(width, layers, layers * _causal_layer(config), 2 * layers * kept)
        width, layers, weights, activations = config["d_model"], 0, 0, 0
        for side, attentions in (("encoder", 1), ("decoder", 2)):
            if "d_ff" in config:  # T5 has more dropout, norms in fp32, and no fused attention
                count = config["num_layers" if side == "encoder" else "num_decoder_layers"]
                heads, gated = config["num_heads"], config["is_gated_act"]
                inner, hidden = heads * config["d_kv"], config["d_ff"]
                attention = 5 * width + 4 * inner + 3 * heads * _ROW_TOKENS
                feed_forward = 5 * width + (10 if gated else 3) * hidden
            else:
                count, gated = config[f"{side}_layers"], False
                inner, hidden = width, config[f"{side}_ffn_dim"]
                attention = 7 * width + _ROW_TOKENS
                feed_forward = 3 * width + (1 + (config["activation_function"] != "relu")) * hidden
            layers += count
            weights += count * width * (4 * attentions * inner + (2 + gated) * hidden)
            activations += count * (attentions * attention + feed_forward)
        return cls(width, layers, weights, activations)


def head_width(config: Mapping[str, Any]) -> int:
    """Of a causal model's attention."""
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _is_causal(config: Mapping[str, Any]) -> bool:
    return config.get("model_type") in CAUSAL_FAMILIES


def _attention_widths(config: Mapping[str, Any]) -> list[int]:
    """Of all heads' queries, and of their keys."""
    return [head_width(config) * config[f"num_{kind}_heads"] for kind in ("attention", "key_value")]


def _causal_layer(config: Mapping[str, Any]) -> int:
    """The weights of one."""
    inner = 2 * sum(_attention_widths(config)) + 3 * config["intermediate_size"]
    return int(config["hidden_size"] * inner)


def _dimensions(config: Mapping[str, Any]) -> Dimensions:
    """From a transformers configuration. A gated layer counts as one that is half as wide again."""
    if _is_causal(config):  # as an encoder and a decoder with as many weights in all
        width, half = config["hidden_size"], max(1, config["num_hidden_layers"] // 2)
        weights = config["num_hidden_layers"] * _causal_layer(config)
        return Dimensions(
            encoder_layers=half,
            decoder_layers=half,
            width=width,
            feed_forward=max(1, round(weights / (4 * half * width)) - 3 * width),
            heads=math.gcd(config["num_attention_heads"], width),
        )
    if "d_ff" in config:  # T5
        return Dimensions(
            encoder_layers=config["num_layers"],
            decoder_layers=config["num_decoder_layers"],
            width=config["d_model"],
            feed_forward=config["d_ff"] * (3 if config.get("is_gated_act") else 2) // 2,
            heads=math.gcd(config["num_heads"], config["d_model"]),
        )
    return Dimensions(
        encoder_layers=config["encoder_layers"],
        decoder_layers=config["decoder_layers"],
        width=config["d_model"],
        feed_forward=config["encoder_ffn_dim"],
        heads=config["encoder_attention_heads"],
    )
