"""How much of its device's memory a worker needs to train. It takes neither weights nor torch."""

from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.families.shape import Shape
from orchestrator.plan.resources import Resources

MAX_LOGITS = 2**26  # held at once by the loss; a batch of mBART-50's would have 8 times as many

_ADAM_BYTES = 16  # for each trainable entry: its value, its gradient and two moments, in fp32
_INDEX_BYTES = 8  # for each entry under a mask
_PADDING = 1.3  # positions for each target token: rows are not full, and sources may be longer


class TrainableShare(NamedTuple):
    """How much a phase trains, besides new embedding rows."""

    share: float  # of the layers' weights
    old_rows: bool = False  # whether the old embedding rows train too
    copies: int = 0  # of the trainable values, that a regularizer holds or makes


EVERYTHING = TrainableShare(1, old_rows=True)


@dataclass(frozen=True)
class MemoryEstimate:
    """In bytes."""

    fixed: int
    per_token: int  # for each target token of a micro-batch

    def total(self, tokens: int) -> int:
        return self.fixed + tokens * self.per_token

    def tokens_in(self, free: int) -> int:
        """The largest micro-batch that fits. 0 if none does."""
        return max(0, (free - self.fixed) // self.per_token)


def estimate_memory(
    shape: Shape,
    load: TrainableShare,
    resources: Resources,
    workers: int = 1,
    itemsize: int = 2,
    new_rows: int = 0,
    networks: int = 1,
) -> MemoryEstimate:
    """One worker's peak in a training phase.

    `shape` has the rows that the embedding table has before the episode.
    `itemsize` is 2 for bf16 and 4 for fp32. A modular model has one of `networks` a language.
    """
    rows, entry_bytes = shape.rows, _ADAM_BYTES + 4 * load.copies
    layers = shape.matrices * (
        itemsize + load.share * (entry_bytes + _INDEX_BYTES * (load.share < 1))
    )
    table = (rows + new_rows) * (itemsize + entry_bytes * load.old_rows)
    table += new_rows * (entry_bytes + _INDEX_BYTES) * (not load.old_rows)
    held = networks * (layers / (workers if resources.fsdp else 1) + table * shape.width)
    passes = pass_memory(shape, rows + new_rows, resources, itemsize)
    return MemoryEstimate(round(held) + passes.fixed, passes.per_token)


def pass_memory(shape: Shape, rows: int, resources: Resources, itemsize: int) -> MemoryEstimate:
    """What a forward and backward pass needs on top of the weights and the optimizer."""
    fixed = 3 * rows * shape.width + 2 * MAX_LOGITS  # the loss's copy of the table, and gradients
    if resources.fsdp:  # the layer in use and the next one in full, and a gradient in fp32
        fixed += 8 * shape.matrices // shape.layers
    layer = shape.activations / shape.layers
    kept = shape.layers * shape.width if resources.activation_checkpointing else shape.activations
    return MemoryEstimate(fixed * itemsize, round((kept + 2 * layer) * _PADDING * itemsize))
