"""How much memory a worker needs to train. It takes neither weights nor torch. Sizes are bytes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from orchestrator.families.shape import Shape
from orchestrator.plan.resources import Resources

MAX_LOGITS = 2**26  # held at once by the loss; a batch of mBART-50's would have 8 times as many

_MOST_WIDE_MOMENTS = 10**9  # a phase that trains more entries keeps Adam's moments in bfloat16
_INDEX_BYTES = 8  # for each entry under a mask
_PADDING = 1.3  # positions for each target token: rows are not full, and sources may be longer
_CPU_PASS_SHARE = 0.25  # of the machine's memory, for the activations of a micro-batch


class Device(NamedTuple):
    """What a worker computes on."""

    host: int  # the machine's memory
    card: int | None = None  # the GPU's, if it has one
    has_bfloat16: bool = False  # it multiplies that natively

    @property
    def memory(self) -> int:
        return self.card or self.host


class TrainableShare(NamedTuple):
    """How much a phase trains, besides new embedding rows."""

    share: float  # as many entries as this share of the layers' weights
    old_rows: bool = False  # whether the old embedding rows train too
    copies: int = 0  # of the trainable values, that a regularizer holds or makes
    keeps_old: bool = False  # a regularizer holds the old weights
    is_added: bool = False  # the entries are in added modules, such as LoRA's, not under a mask


EVERYTHING = TrainableShare(1, old_rows=True)


@dataclass(frozen=True)
class MemoryEstimate:
    fixed: int  # on the device that computes
    per_token: int  # there, for each target token of a micro-batch
    host: int = 0  # in host memory besides, whichever device computes
    mapped: int = 0  # and of the base's file, whose pages the kernel may drop

    def total(self, tokens: int) -> int:
        return self.fixed + tokens * self.per_token

    def tokens_in(self, free: int) -> int:
        """The largest micro-batch that fits. 0 if none does."""
        return max(0, (free - self.fixed) // self.per_token)


def moment_bytes(entries: float) -> int:
    """Of both of Adam's moments for one entry, in a phase that trains so many."""
    return 8 if entries <= _MOST_WIDE_MOMENTS else 4


def cpu_micro_batch(passes: MemoryEstimate, device: Device) -> int:
    """It goes by all of the memory and not by what is free, so that every run rounds alike."""
    return int(_CPU_PASS_SHARE * device.host / passes.per_token)


def estimate_memory(
    shape: Shape,
    trainable: TrainableShare,
    resources: Resources,
    *,
    itemsize: int = 2,
    stored: int = 4,
    on_gpu: bool = True,
    workers: int = 1,
    new_rows: int = 0,
    networks: int = 1,
) -> MemoryEstimate:
    """One worker's peak in a training phase.

    `shape` has the rows that the embedding table has before the episode. `itemsize` is that of a
    weight in the network, and `stored` in the base's file. A modular model has one of `networks`
    a language.
    """
    row = shape.tables * shape.width
    tables, in_layers = row * (shape.rows + new_rows), trainable.share * shape.matrices
    in_tables = tables if trainable.old_rows else row * new_rows
    entries = networks * (in_layers + in_tables)
    is_masked = 0 < trainable.share < 1 and not trainable.is_added

    # An entry has a value and a gradient in fp32, two moments, and what a regularizer holds of it.
    entry = 8 + moment_bytes(entries) + 4 * trainable.copies
    entry += stored if trainable.keeps_old and on_gpu else 0
    # The network needs no copy of a weight that is the optimizer's value, or that the host has.
    is_value = itemsize == 4 and not (trainable.keeps_old or trainable.copies)
    is_shared = not on_gpu and itemsize == stored
    if trainable.share == 1:
        layers = shape.matrices * (entry + (0 if is_value else itemsize))
    else:
        layers = 0 if is_shared and not is_masked else shape.matrices * itemsize
        layers += round(in_layers * (entry + (_INDEX_BYTES if is_masked else itemsize)))
    if trainable.old_rows:
        table = tables * (entry + (0 if is_value else itemsize))
    else:
        table = 0 if is_shared else tables * itemsize
        table += round(in_tables * (entry + _INDEX_BYTES))
    held = networks * (layers / (workers if resources.fsdp else 1) + table)

    # The best values so far, and a checkpoint's copy of the values and the moments.
    host = entries * (4 + 4 + moment_bytes(entries))
    host += tables * stored if new_rows else 0  # the starting weights that are not in a file
    host += 4 * in_layers if trainable.is_added else 0
    host += shape.matrices * (1 + stored) if is_masked else 0  # the masks too
    mapped = shape.weights if trainable.keeps_old or not new_rows else shape.matrices

    grown = replace(shape, rows=shape.rows + new_rows)
    passes = pass_memory(grown, resources, itemsize, trainable.old_rows, on_gpu)
    fixed = round(held) + passes.fixed
    return MemoryEstimate(fixed, passes.per_token, round(host), mapped * stored)


def pass_memory(
    shape: Shape, resources: Resources, itemsize: int, old_rows: bool, on_gpu: bool
) -> MemoryEstimate:
    """What a forward and backward pass needs on top of the weights and the optimizer."""
    # The loss copies the output layer, and pads it on a GPU. Rows that train have a gradient too.
    copies = 1 + on_gpu + 2 * old_rows
    fixed = copies * shape.rows * shape.width + 2 * MAX_LOGITS
    if resources.fsdp:  # the layer in use and the next one in full, and a gradient in fp32
        fixed += 8 * shape.matrices // shape.layers
    layer = shape.activations / shape.layers
    kept = shape.layers * shape.width if resources.activation_checkpointing else shape.activations
    return MemoryEstimate(fixed * itemsize, round((kept + 2 * layer) * _PADDING * itemsize))
