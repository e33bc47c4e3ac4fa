"""The forward pass of the encoder-decoder families, as functions of a dict of weights.

It owns no parameters, so it runs on whichever overlay is in place. Activations are float32
whatever the weights' type: only matrix products are computed in half precision.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from orchestrator.families.architecture import Architecture
from orchestrator.families.weights import Weights

KeysValues = tuple[Tensor, Tensor]  # each [batch, head, position, feature]
Attend = Callable[[str, Tensor], Tensor]  # from an attention block's name and input to its output

SANDWICHED = ("gemma2", "gemma3_text")  # they normalise after each block as well as before

_FEW_ROWS = 4  # up to here, MKL multiplies much faster with the weight on the left
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "gelu_pytorch_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "swish": functional.silu,
}


def linear(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A linear layer that computes in the weight's type, and gives float32."""
    rows = states.flatten(end_dim=-2).to(weight.dtype)
    if len(rows) > _FEW_ROWS or not rows.is_cpu:
        product = functional.linear(rows, weight, bias)
    else:
        product = (weight @ rows.T).T.contiguous()
        product = product if bias is None else product.add_(bias)
    return product.float().view(*states.shape[:-1], -1)


def activation_name(architecture: Architecture) -> str:
    key = "dense_act_fn" if architecture.family == "t5" else "activation_function"
    if architecture.is_causal:
        key = "hidden_activation" if architecture.family in SANDWICHED else "hidden_act"
    return str(architecture.config[key])


def position_table(architecture: Architecture, weights: Weights, side: str) -> Tensor:
    """The vector that is added to the token at each position. T5 has none."""
    config = architecture.config
    count = config["max_position_embeddings"]
    if architecture.family != "m2m_100":
        return weights[f"model.{side}.embed_positions.weight"][-count:]  # mBART skips two rows
    # M2M-100 computes sinusoids, and its first position comes after the padding id.
    half = config["d_model"] // 2
    frequencies = torch.exp(torch.arange(half) * -(math.log(10_000) / (half - 1)))
    angles = torch.outer(torch.arange(count) + config["pad_token_id"] + 1, frequencies)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def stack_of(architecture: Architecture, weights: Weights, side: str) -> "Stack":
    """`side` is "encoder" or "decoder"."""
    return (_T5Stack if architecture.family == "t5" else _BartStack)(architecture, weights, side)


class Stack(ABC):
    """An encoder or a decoder. The caller does the attending, since it holds the caches."""

    _heads: int
    _projections: tuple[str, str, str, str]  # the names of query, key, value and output
    _attention_scale: float | None = None  # None is the usual 1 / sqrt(features)

    def __init__(self, architecture: Architecture, weights: Weights, side: str) -> None:
        self._architecture = architecture
        self._config = architecture.config
        self._weights = weights
        self._side = side
        self._prefix = architecture.prefix(side)
        self._layers = [name for name in architecture.layers if name.startswith(self._prefix)]
        self._activation = _activation(activation_name(architecture))

    def __call__(
        self, tokens: Tensor, first: int, own: Attend, source: Attend | None = None
    ) -> Tensor:
        """The output states for `tokens` [batch, position], which start at position `first`.

        `own` is self-attention, and `source` a decoder's attention to the encoder's output.
        """
        table = self._weights[self._architecture.embedding(self._side)]
        states = self._start(functional.embedding(tokens, table).float(), first)
        for layer in self._layers:
            states = self._adapter(f"{layer}.adapter", self._layer(layer, states, own, source))
        return self._finish(states)

    def keys_values(self, block: str, states: Tensor) -> KeysValues:
        keys, values = (self._linear(f"{block}.{name}", states) for name in self._projections[1:3])
        return self._split_heads(keys), self._split_heads(values)

    def attend(self, block: str, states: Tensor, seen: KeysValues, bias: Tensor | None) -> Tensor:
        query, _, _, output = (f"{block}.{name}" for name in self._projections)
        queries = self._split_heads(self._linear(query, states))
        mixed = functional.scaled_dot_product_attention(
            queries, *seen, attn_mask=bias, scale=self._attention_scale
        )
        return self._linear(output, mixed.transpose(1, 2).flatten(2))

    def position_bias(self, queries: Tensor, keys: Tensor) -> Tensor | None:
        """What self-attention adds to its scores between those positions, in T5 alone."""
        return None

    @abstractmethod
    def _start(self, embedded: Tensor, first: int) -> Tensor: ...

    @abstractmethod
    def _layer(self, name: str, states: Tensor, own: Attend, source: Attend | None) -> Tensor: ...

    @abstractmethod
    def _finish(self, states: Tensor) -> Tensor: ...

    def _adapter(self, name: str, states: Tensor) -> Tensor:
        if f"{name}.down.weight" not in self._weights:
            return states
        inner = self._linear(f"{name}.down", self._layer_norm(f"{name}.norm", states)).relu()
        return states + self._linear(f"{name}.up", inner)

    def _linear(self, name: str, states: Tensor) -> Tensor:
        return linear(states, self._weights[f"{name}.weight"], self._weights.get(f"{name}.bias"))

    def _layer_norm(self, name: str, states: Tensor) -> Tensor:
        gain, shift = (self._weights[f"{name}.{part}"].float() for part in ("weight", "bias"))
        return functional.layer_norm(states, gain.shape, gain, shift)

    def _split_heads(self, states: Tensor) -> Tensor:
        return states.view(*states.shape[:2], self._heads, -1).transpose(1, 2)


class _BartStack(Stack):
    """mBART, M2M-100, NLLB and Lingraft's own normalise before each block, and Marian after."""

    _projections = ("q_proj", "k_proj", "v_proj", "out_proj")

    def __init__(self, architecture: Architecture, weights: Weights, side: str) -> None:
        super().__init__(architecture, weights, side)
        self._heads = self._config[f"{side}_attention_heads"]
        self._pre_norm = architecture.family != "marian"
        device = weights[architecture.embedding(side)].device
        self._positions = position_table(architecture, weights, side).to(device)

    def _start(self, embedded: Tensor, first: int) -> Tensor:
        scale: float = self._config["d_model"] ** 0.5 if self._config["scale_embedding"] else 1.0
        states = scale * embedded + self._positions[first : first + embedded.shape[1]]
        if self._architecture.family == "mbart":
            return self._layer_norm(f"{self._prefix}.layernorm_embedding", states)
        return states

    def _layer(self, name: str, states: Tensor, own: Attend, source: Attend | None) -> Tensor:
        for block, attend in ((f"{name}.self_attn", own), (f"{name}.encoder_attn", source)):
            if attend:
                states = self._residual(f"{block}_layer_norm", states, partial(attend, block))
        return self._residual(f"{name}.final_layer_norm", states, partial(self._feed_forward, name))

    def _finish(self, states: Tensor) -> Tensor:
        return self._layer_norm(f"{self._prefix}.layer_norm", states) if self._pre_norm else states

    def _residual(self, norm: str, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
        if self._pre_norm:
            return states + block(self._layer_norm(norm, states))
        return self._layer_norm(norm, states + block(states))

    def _feed_forward(self, name: str, states: Tensor) -> Tensor:
        return self._linear(f"{name}.fc2", self._activation(self._linear(f"{name}.fc1", states)))


class _T5Stack(Stack):
    _projections = ("q", "k", "v", "o")
    _attention_scale = 1.0

    def __init__(self, architecture: Architecture, weights: Weights, side: str) -> None:
        super().__init__(architecture, weights, side)
        self._heads = self._config["num_heads"]

    def position_bias(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Each distance falls into a bucket: near ones singly, far ones on a logarithmic scale."""
        buckets, behind = self._config["relative_attention_num_buckets"], queries[:, None] - keys
        if self._side == "encoder":  # the second half of its buckets is for the keys ahead
            buckets //= 2
        near, farthest = buckets // 2, self._config["relative_attention_max_distance"]
        distance = behind.abs()
        scaled = (distance.clamp(min=near) / near).log() / math.log(farthest / near)
        far = (near + (scaled * (buckets - near)).long()).clamp(max=buckets - 1)
        bucket = torch.where(distance < near, distance, far) + buckets * (behind < 0)
        table = f"{self._layers[0]}.layer.0.SelfAttention.relative_attention_bias.weight"
        return self._weights[table][bucket].float().permute(2, 0, 1)[None]

    def _start(self, embedded: Tensor, first: int) -> Tensor:
        return embedded

    def _layer(self, name: str, states: Tensor, own: Attend, source: Attend | None) -> Tensor:
        blocks = [("SelfAttention", own), *([("EncDecAttention", source)] if source else [])]
        for index, (block, run) in enumerate([*blocks, ("DenseReluDense", self._feed_forward)]):
            part = f"{name}.layer.{index}"
            states = states + run(f"{part}.{block}", self._rms_norm(f"{part}.layer_norm", states))
        return states

    def _finish(self, states: Tensor) -> Tensor:
        return self._rms_norm(f"{self._prefix}.final_layer_norm", states)

    def _feed_forward(self, name: str, states: Tensor) -> Tensor:
        if self._config["is_gated_act"]:
            gate = self._activation(self._linear(f"{name}.wi_0", states))
            return self._linear(f"{name}.wo", gate * self._linear(f"{name}.wi_1", states))
        return self._linear(f"{name}.wo", self._activation(self._linear(f"{name}.wi", states)))

    def _rms_norm(self, name: str, states: Tensor) -> Tensor:
        gain = self._weights[f"{name}.weight"].float()
        return functional.rms_norm(states, gain.shape, gain, self._config["layer_norm_epsilon"])


def _activation(name: str) -> Callable[[Tensor], Tensor]:
    if name in _ACTIVATIONS:
        return _ACTIVATIONS[name]
    from transformers.activations import ACT2FN  # the rare ones; importing this takes seconds

    activation: Callable[[Tensor], Tensor] = ACT2FN[name]
    return activation
