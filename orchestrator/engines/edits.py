"""A view's weights as edits: for each tensor, where it is stored and what overlays do to it.

`View.weights` computes the same tensors the plain way, as a new copy of the whole network.
Edits are made in place, so that one copy can serve every view (see `resident.py`).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from orchestrator.families.architecture import SHARED
from orchestrator.overlays.changes import LowRank, Quantised, Whole, load_changes, whole_key
from orchestrator.overlays.modules import Module
from orchestrator.overlays.overlay import WEIGHTS_FILE, Overlay
from orchestrator.overlays.patch import CHANGES_FILE, VALUES_FILE, each_mask
from orchestrator.overlays.view import ModularView, View

Undo = Callable[[], object]


class TensorFile:
    """An open safetensors file. It is read, not mapped, so it adds nothing to our memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.handle: Any = safe_open(path, "pt", backend="pread")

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


Edit = SetEntries | AddRows | AddDifference


@dataclass(frozen=True)
class Edited:
    """One tensor of a view: a stored tensor, and the edits to make to it in order."""

    origin: Stored
    edits: tuple[Edit, ...] = ()

    def plus(self, edit: Edit) -> "Edited":
        return Edited(self.origin, (*self.edits, edit))


class LoadedOverlay:
    """An overlay's edits, ready on the device. Tensors that it replaces whole stay on disk."""

    def __init__(self, folder: Path, device: torch.device) -> None:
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


def overlays_of(view: View) -> list[Overlay]:
    """Those that `edits_of` needs loaded. Modules replace tensors whole, so they need none."""
    return [] if isinstance(view, ModularView) else [*view.overlays[1:], *view.pruned_by]


def edits_of(
    view: View, loaded: Mapping[str, LoadedOverlay], open_file: Callable[[Path], TensorFile]
) -> dict[str, Edited]:
    """`loaded` holds `overlays_of(view)` by their digests."""
    if isinstance(view, ModularView):
        return _joined_modules(view, open_file)
    base = open_file(view.overlays[0].folder / WEIGHTS_FILE)
    tensors = {name: Edited(stored) for name, stored in base.tensors().items()}

    def add(edits: Mapping[str, Edit]) -> None:
        tensors.update({name: tensors[name].plus(edit) for name, edit in edits.items()})

    for overlay in view.overlays[1:]:
        applied = loaded[overlay.header.digest]
        add(applied.rows)
        if overlay.header.passed_on or overlay is view.overlays[-1]:
            add(applied.entries)
            add(applied.differences)
            tensors.update(applied.replacements)
    for overlay in view.pruned_by:
        add(loaded[overlay.header.digest].pruning)
    return tensors


def module_files(view: ModularView) -> list[Path]:
    """The target's embedding and the source's, then the source's encoder and target's decoder."""
    (source, target), folders = view.direction, [overlay.folder for overlay in view.overlays]
    modules = [Module(target, "embedding"), Module(source, "embedding")]
    modules += [Module(source, "encoder"), Module(target, "decoder")]
    return [
        next(filter(Path.exists, (folder / module.file for folder in folders)))
        for module in modules
    ]


def _joined_modules(
    view: ModularView, open_file: Callable[[Path], TensorFile]
) -> dict[str, Edited]:
    target, source, encoder, decoder = (open_file(path).tensors() for path in module_files(view))
    table = Edited(target[SHARED], (AddRows(source[SHARED]),))
    return {name: Edited(stored) for name, stored in (encoder | decoder).items()} | {SHARED: table}


def _places(mask: Tensor) -> Tensor:
    return torch.from_numpy(np.flatnonzero(mask.numpy()).astype(np.int32))
