"""Weights as edits: for each tensor, where it is stored and what overlays do to it.

Edits are made in place. `materialised` makes them on a new copy of the network, and
`engines/resident.py` makes and undoes them on one copy that serves every view.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from orchestrator.families.weights import Weights
from orchestrator.overlays.changes import LowRank, Quantised, Whole, load_changes, whole_key
from orchestrator.overlays.overlay import WEIGHTS_FILE, Overlay
from orchestrator.overlays.patch import CHANGES_FILE, VALUES_FILE, each_mask

Undo = Callable[[], object]


class Edit(Protocol):
    def apply(self, weight: Tensor) -> Undo | None:
        """Change a tensor in place. Returns the way back, if there is one that is exact."""


class TensorFile:
    """An open safetensors file. By default it is not mapped, and adds nothing to our memory."""

    def __init__(self, path: Path, backend: str = "pread") -> None:
        self.path = path
        self.handle: Any = safe_open(path, "pt", backend=backend)

    def tensors(self) -> dict[str, "Stored"]:
        names = self.handle.keys()
        return {name: Stored(self, name) for name in names}


@dataclass(frozen=True)
class Stored:
    """A tensor that stays on disk until it is needed."""

    file: TensorFile
    key: str

    def read(self) -> Tensor:
        tensor: Tensor = self.file.handle.get_tensor(self.key)
        return tensor


@dataclass(frozen=True, eq=False)
class SetEntries:
    """New values at some places of a matrix."""

    places: Tensor  # in the flattened matrix
    values: Tensor

    def apply(self, weight: Tensor) -> Undo:
        flat = weight.view(-1)
        old = flat.index_select(0, self.places)
        flat.scatter_(0, self.places.long(), self.values.to(weight.dtype))
        return lambda: flat.scatter_(0, self.places.long(), old)


@dataclass(frozen=True, eq=False)
class AddRows:
    """Rows for new tokens, below the last row of a token table."""

    rows: Tensor | Stored

    def apply(self, weight: Tensor) -> Undo:
        rows = self.rows.read() if isinstance(self.rows, Stored) else self.rows
        count, width = weight.shape
        weight.resize_(count + len(rows), width)[count:] = rows
        return lambda: weight.resize_(count, width)  # keeps the room for the next overlay's rows


@dataclass(frozen=True, eq=False)
class AddDifference:
    """It has no undo: rounding keeps a subtraction from giving the old bits back."""

    difference: LowRank | Quantised

    def apply(self, weight: Tensor) -> None:
        self.difference.add_to(weight)


@dataclass(frozen=True)
class Edited:
    """One tensor of a view: a stored tensor, and the edits to make to it in order."""

    origin: Stored
    edits: tuple[Edit, ...] = ()

    def plus(self, edit: Edit) -> "Edited":
        return Edited(self.origin, (*self.edits, edit))


class LoadedOverlay:
    """An overlay's edits, ready on the device. Tensors that it replaces whole stay on disk."""

    def __init__(self, overlay: Overlay, device: torch.device | str = "cpu") -> None:
        folder = overlay.folder
        values = load_file(folder / VALUES_FILE, str(device), backend="pread")
        self.entries = {
            name: SetEntries(_places(mask).to(device), values.pop(name))
            for name, mask in each_mask(folder)
        }
        zero = torch.zeros((), device=device)
        self.pruning = {
            name: SetEntries(edit.places, zero.expand_as(edit.values))
            for name, edit in self.entries.items()
        }
        self.rows = {name: AddRows(rows) for name, rows in values.items()}
        self.differences: dict[str, AddDifference] = {}
        self.replacements: dict[str, Edited] = {}
        if (folder / CHANGES_FILE).exists():
            file = TensorFile(folder / CHANGES_FILE)
            for name, change in load_changes(file.path).items():
                if isinstance(change, Whole):
                    self.replacements[name] = Edited(Stored(file, whole_key(name)))
                else:
                    parts = (part.to(device, copy=True) for part in vars(change).values())
                    self.differences[name] = AddDifference(type(change)(*parts))


Loader = Callable[[Overlay], LoadedOverlay]
Opener = Callable[[Path], TensorFile]


def edits_of(
    overlays: Sequence[Overlay], pruned_by: Sequence[Overlay], load: Loader, open_file: Opener
) -> dict[str, Edited]:
    """The base's tensors under a stack of overlays, and less the masks of those in `pruned_by`."""
    base = open_file(overlays[0].folder / WEIGHTS_FILE)
    tensors = {name: Edited(stored) for name, stored in base.tensors().items()}

    def add(edits: Mapping[str, Edit]) -> None:
        tensors.update({name: tensors[name].plus(edit) for name, edit in edits.items()})

    for overlay in overlays[1:]:
        add((loaded := load(overlay)).rows)
        if overlay.header.passed_on or overlay is overlays[-1]:
            add(loaded.entries)
            add(loaded.differences)
            tensors.update(loaded.replacements)
    for overlay in pruned_by:
        add(load(overlay).pruning)
    return tensors


def materialised(
    edits: Callable[[Loader, Opener], Mapping[str, Edited]],
    dtype: torch.dtype,
    only: Collection[str] | None = None,
) -> Weights:
    """The tensors on the host, or `only` some.

    Those with edits are copies in `dtype`. The others are mapped in the type of their file, and
    so cost no memory yet.
    """
    weights = {}
    for name, tensor in edits(LoadedOverlay, partial(TensorFile, backend="mmap")).items():
        if only is None or name in only:
            stored = tensor.origin.read()
            weights[name] = stored.to(dtype, copy=True) if tensor.edits else stored
            for edit in tensor.edits:
                edit.apply(weights[name])
    return weights


def _places(mask: Tensor) -> Tensor:
    return torch.from_numpy(np.flatnonzero(mask.numpy()).astype(np.int32))
