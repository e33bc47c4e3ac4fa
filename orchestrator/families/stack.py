"""The forward pass for translating, as functions of a dict of weights.

It owns no parameters, so it runs on whichever overlay is in place. Activations are float32
whatever the weights' type: only matrix products are computed in half precision.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from orchestrator.families import products
from orchestrator.families.weights import Weights

KeysValues = tuple[Tensor, Tensor]  # each [batch, head, position, feature]
Attend = Callable[[str, Tensor], Tensor]  # from an attention block's name and input to its output

# Up to so many rows, a CPU multiplies faster with the weight on the left.
_FEW_ROWS = {torch.float32: 32, torch.bfloat16: 4, torch.float16: 4}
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
    if len(rows) > _FEW_ROWS.get(weight.dtype, 0) or not rows.is_cpu:
        product = products.linear(rows, weight, bias)
    else:
        product = (weight @ rows.T).T.contiguous()
        product = product if bias is None else product.add_(bias)
    return product.float().view(*states.shape[:-1], -1)


class Stack(ABC):
    """An encoder or a decoder. The caller does the attending, since it holds the caches."""

    _projections: tuple[str, str, str, str]  # the names of query, key, value and output
    _attention_scale: float | None = None  # None is the usual 1 / sqrt(features)

    def __init__(
        self, weights: Weights, table: str, layers: list[str], heads: int, activation: str
    ) -> None:
        self._weights = weights
        self._table = weights[table]
        self._layers = layers
        self._heads = heads
        self._activation = _activation(activation)

    def __call__(
        self, tokens: Tensor, first: int, to_self: Attend, to_source: Attend | None = None
    ) -> Tensor:
        """The output states for `tokens` [batch, position], which start at position `first`.

        `to_source` is a decoder's attention to the encoder's output.
        """
        states = self._start(functional.embedding(tokens, self._table).float(), first)
        for layer in self._layers:
            states = self._adapter(
                f"{layer}.adapter", self._layer(layer, states, to_self, to_source)
            )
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
    def _start(self, embedded: Tensor, first: int) -> Tensor:
        """From the embeddings of tokens that start at position `first` to the layers' input."""

    @abstractmethod
    def _layer(
        self, name: str, states: Tensor, to_self: Attend, to_source: Attend | None
    ) -> Tensor:
        """One layer. An `Attend` gets a block's name and its input."""

    @abstractmethod
    def _finish(self, states: Tensor) -> Tensor:
        """From the last layer's output to the stack's."""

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

    def _rms_norm(
        self, name: str, states: Tensor, epsilon: float | None, offset: float = 0
    ) -> Tensor:
        gain = self._weights[f"{name}.weight"].float()
        return functional.rms_norm(states, gain.shape, gain + offset if offset else gain, epsilon)

    def _split_heads(self, states: Tensor) -> Tensor:
        return states.view(*states.shape[:2], self._heads, -1).transpose(1, 2)


def _activation(name: str) -> Callable[[Tensor], Tensor]:
    if name in _ACTIVATIONS:
        return _ACTIVATIONS[name]
    from transformers.activations import ACT2FN  # the rare ones; importing this takes seconds

    activation: Callable[[Tensor], Tensor] = ACT2FN[name]
    return activation
