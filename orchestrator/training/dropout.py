"""Dropout whose masks depend only on the seed, the step and the token's sentence pair.

So a step's gradient is the same however workers and micro-batches divide its batch, which
torch's stream of random numbers cannot give. A token's mask is a slice, at a place hashed from its
key, of one long random sequence. On a CPU that is also much faster than drawing every entry.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from orchestrator.batches.packing import SHARED_KEY, Batch, upload
from orchestrator.families.family import Family
from orchestrator.families.network import StackModule, layers_of
from orchestrator.store.files import fingerprint

_STARTS = 2**19  # the number of places at which a token's slice may start
_SITE_DISTANCE = 4099  # each site of dropout in the network reads this much further on
_MAX_WIDTH = 2**16


class KeyedDropout:
    """Adds dropout to stacks that were built without it, where transformers would apply it."""

    def __init__(self, family: Family, stacks: list[StackModule], rate: float) -> None:
        self._rate, self._sites, self._salt = rate, 0, 0
        self._starts: dict[str, Tensor] = {}  # for each token of the encoder's and decoder's input
        if not rate:
            return
        for stack in stacks:
            self._attach(family, stack)
        size = _STARTS + self._sites * _SITE_DISTANCE + _MAX_WIDTH
        kept = torch.rand(size, generator=torch.Generator().manual_seed(0)) >= rate
        # Ones follow, for a shared prompt: noise there would hit all pairs of a batch alike.
        self._sequence = torch.cat([kept / (1 - rate), torch.ones(size - _STARTS)])
        self._sequence, self._ones = (
            self._sequence.to(stack.module.device, stack.module.dtype),
            size,
        )

    def seed(self, seed: int, step: int) -> None:
        self._salt = int(fingerprint(seed, step), 16) % 2**64

    def expect(self, batch: Batch) -> None:
        """Call this before a batch's forward pass. It holds until the end of the backward pass."""
        if self._rate:
            for name, side in batch.sides.items():
                starts = _scrambled(side.keys.numpy().view(np.uint64) ^ self._salt) % _STARTS
                starts[side.keys.numpy() == SHARED_KEY] = self._ones
                self._starts[name] = upload(
                    torch.from_numpy(starts.astype(np.int64)), self._sequence.device
                )

    def _attach(self, family: Family, stack: StackModule) -> None:
        attentions = family.use_attention_dropout(stack.module)
        self._before(layers_of(stack.module)[0], stack.side)
        for name, module in stack.module.named_modules():
            if name.endswith(family.dropout_after):
                self._after(module, stack.side)
            if name.endswith(family.dropout_before):
                self._before(module, stack.side)
            if module in attentions:
                keys = "encoder" if attentions[module] else stack.side
                module.drop_weights = partial(self._drop_weights, self._site(), stack.side, keys)

    def _before(self, module: nn.Module, side: str) -> None:
        drop = partial(self._drop, self._site(), side)
        module.register_forward_pre_hook(
            lambda called, inputs: (drop(called, inputs[0]), *inputs[1:])
        )

    def _after(self, module: nn.Module, side: str) -> None:
        drop = partial(self._drop, self._site(), side)
        module.register_forward_hook(lambda called, inputs, output: drop(called, output))

    def _site(self) -> int:
        self._sites += 1
        return self._sites

    def _drop(self, site: int, side: str, module: nn.Module, states: Tensor) -> Tensor:
        if not module.training:
            return states
        return states * self._masks(site, self._starts[side], states.shape[-1])

    def _drop_weights(self, site: int, queries: str, keys: str, weights: Tensor) -> Tensor:
        """`weights` are [row, head, query, key]. Doubling keeps (a, b) apart from (b, a)."""
        starts = (2 * self._starts[queries][:, :, None] + self._starts[keys][:, None]) % _STARTS
        return weights * self._masks(site, starts, weights.shape[1]).permute(0, 3, 1, 2)

    def _masks(self, site: int, starts: Tensor, width: int) -> Tensor:
        slices = self._sequence[site * _SITE_DISTANCE :].unfold(0, width, 1)
        return slices.index_select(0, starts.flatten()).view(*starts.shape, width)


def _scrambled(numbers: Any) -> Any:
    """The last step of the SplitMix64 generator: any bit of the input changes half the output."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ numbers >> shift) * np.uint64(factor)
    return numbers ^ numbers >> 31
