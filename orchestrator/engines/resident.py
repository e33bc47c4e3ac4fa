"""One copy of a network's weights, on which overlays are put in and taken out again."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from orchestrator.families.weights import Weights
from orchestrator.overlays.edits import Edited, Undo


class _Applied(NamedTuple):
    """What a resident tensor holds now, and for each of its edits the way back, if any."""

    content: Edited
    undos: list[Undo | None]


class ResidentWeights:
    """Switches only the tensors in which the next view differs from the last.

    Every switch is exact to the bit. A mask's values and new rows are undone from what was
    there before; a tensor that had a difference added is read from its file again.
    """

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device = device
        self._dtype = dtype
        self._weights: Weights = {}
        self._applied: dict[str, _Applied] = {}
        self._lock = threading.Lock()

    @property
    def is_empty(self) -> bool:
        return not self._weights

    @contextmanager
    def switched_to(self, tensors: Mapping[str, Edited]) -> Iterator[Weights]:
        """The weights are these, and no other thread's, until the block ends."""
        with self._lock, torch.inference_mode():
            for name in self._weights.keys() - tensors.keys():  # another overlay's adapters
                del self._weights[name]
                self._applied.pop(name, None)
            for name, content in tensors.items():
                if name not in self._applied or self._applied[name].content != content:
                    self._switch(name, content)
            yield self._weights

    def _switch(self, name: str, content: Edited) -> None:
        # Forgotten first, so that a tensor whose switch fails half-way is read afresh next time.
        old = self._applied.pop(name, None)
        if old and old.content.origin == content.origin and all(old.undos):
            for undo in filter(None, reversed(old.undos)):
                undo()
        else:
            self._fill(name, content.origin.read())
        undos = [edit.apply(self._weights[name]) for edit in content.edits]
        self._applied[name] = _Applied(content, undos)

    def _fill(self, name: str, value: Tensor) -> None:
        """Into the tensor's old memory, so that switching does not fragment the heap."""
        if name not in self._weights:
            self._weights[name] = torch.empty(0, device=self.device, dtype=self._dtype)
        self._weights[name].resize_(value.shape).copy_(value)
