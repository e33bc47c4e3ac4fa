"""FSDP: each worker holds some rows of every layer's weights, and only their optimizer state.

Embedding tables stay whole on every worker, since the loss reads their rows directly.
"""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, distributed, nn

from orchestrator.families.network import StackModule, layers_of
from orchestrator.families.weights import Weights
from orchestrator.training.workers import SINGLE_WORKER, WorkerGroup


def shard_layers(network: nn.Module, stacks: list[StackModule], device: torch.device) -> list[str]:
    """Shard over the default process group. Returns the names of the sharded parameters."""
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard  # slow to import
    from torch.distributed.tensor import DTensor

    # T5's layers hand on their position bias as a view, which nothing changes in place.
    warnings.filterwarnings("ignore", r"FSDP2-wrapped module \(FSDPM?T5Block\) returned a view")
    options: dict[str, Any] = {
        "mesh": DeviceMesh.from_group(distributed.group.WORLD, device.type),  # type: ignore[arg-type]
        "mp_policy": MixedPrecisionPolicy(reduce_dtype=torch.float32),
        "reshard_after_forward": True,
    }
    for _, stack in stacks:
        whole = set(stack.parameters()) - set(layers_of(stack).parameters())
        for layer in layers_of(stack):
            fully_shard(layer, **options)
            # A sum and not a mean: the trainer divides by the tokens of all workers.
            layer.set_gradient_divide_factor(1)
            layer.set_force_sum_reduction_for_comms(True)
        fully_shard(stack, ignored_params=whole, **options)  # it fetches each next layer early
    return [name for name, weight in network.named_parameters() if isinstance(weight, DTensor)]


class _Shard(NamedTuple):
    """A worker's rows of a weight, and their range among the weight's trainable entries."""

    rows: slice
    start: int
    stop: int
    total: int


@dataclass(frozen=True)
class Shards:
    """Which trainable entries this worker holds, and on what device. Without FSDP it is all."""

    device: torch.device
    group: WorkerGroup = SINGLE_WORKER
    parts: Mapping[str, _Shard] = field(default_factory=dict)  # of the sharded weights

    @classmethod
    def of(
        cls,
        weights: Weights,
        trainable: Mapping[str, Tensor | None],
        sharded: Collection[str],
        group: WorkerGroup,
        device: torch.device,
    ) -> Self:
        def part(weight: Tensor, mask: Tensor | None) -> _Shard:
            size = -(-len(weight) // group.size)  # as FSDP splits: the last workers may get less
            first, last = group.rank * size, (group.rank + 1) * size
            counts = (
                weight[:end].numel() if mask is None else int(mask[:end].sum())
                for end in (first, last, None)
            )
            return _Shard(slice(first, last), *counts)

        trained = [name for name in sharded if name in trainable]
        return cls(device, group, {n: part(weights[n], trainable[n]) for n in trained})

    def rows(self, name: str, weight: Tensor) -> Tensor:
        """This worker's rows of a tensor in the shape of a weight."""
        return weight[self.parts[name].rows] if name in self.parts else weight

    def local(self, name: str, weight: Any) -> Tensor:
        """This worker's rows of one of the network's parameters, or of its gradient."""
        rows: Tensor = weight.to_local() if name in self.parts else weight
        return rows

    def held(self, name: str, entries: Tensor) -> Tensor:
        """From a value for each trainable entry, this worker's, on its device."""
        if part := self.parts.get(name):
            entries = entries.flatten()[part.start : part.stop].view(-1, *entries.shape[1:])
        return entries.to(self.device)

    def whole(self, name: str, held: Tensor) -> Tensor:
        """The reverse of `held`, for flat tensors. Every worker must call it."""
        if not (part := self.parts.get(name)):
            return held
        return self.group.all_reduce(nn.functional.pad(held, (part.start, part.total - part.stop)))

    def sample(self, held: Weights, size: int) -> Tensor:
        """About `size` evenly spaced entries of all workers. Every worker must call it."""
        if not self.parts:
            stride = sum(map(len, held.values())) // size + 1
            return torch.cat([entries[::stride] for entries in held.values()])
        stride, pieces = sum(self.parts[name].total for name in held) // size + 1, []
        for name, entries in held.items():
            start, stop, total = (-(-count // stride) for count in self.parts[name][1:])
            piece = entries[start * stride - self.parts[name].start :: stride]
            pieces.append(nn.functional.pad(piece, (start, total - stop)))
        return self.group.all_reduce(torch.cat(pieces))
