"""The torch engine: every view of a base runs on one copy of its weights."""

import threading
from collections.abc import Sequence
from pathlib import Path
from weakref import WeakValueDictionary

import torch

from orchestrator.engines.decoder import Decoder
from orchestrator.engines.resident import ResidentWeights
from orchestrator.engines.search import Capacity, Limit, beam_search, limit_of_each
from orchestrator.engines.steering import Standardiser, SteeredDecoder, decoder_for
from orchestrator.families.network import best_device
from orchestrator.families.weights import Weights, dtype_of
from orchestrator.languages import Direction
from orchestrator.overlays.edits import Edited, LoadedOverlay, TensorFile
from orchestrator.overlays.view import View
from orchestrator.precision import Precision
from orchestrator.text.search import Beam, Example

# A step on a GPU takes about as long for hundreds of sentences as for one.
_BATCH_SENTENCES = {"cpu": 32, "cuda": 512}


class SharedBase:
    """What the torch engines of one base have in common.

    An overlay or a file is loaded once, and stays for as long as an engine uses it.
    """

    def __init__(self, precision: Precision) -> None:
        self.weights = ResidentWeights(best_device(), dtype_of(precision))
        self._overlays: WeakValueDictionary[str, LoadedOverlay] = WeakValueDictionary()
        self._files: WeakValueDictionary[Path, TensorFile] = WeakValueDictionary()
        self._loading = threading.Lock()

    def load(self, view: View) -> tuple[dict[str, Edited], list[LoadedOverlay]]:
        """The view's tensors, and the overlays that they come from."""
        with self._loading:
            loaded = {
                overlay.header.digest: self._overlays.get(overlay.header.digest)
                or LoadedOverlay(overlay, self.weights.device)
                for overlay in view.patches
            }
            self._overlays.update(loaded)
            tensors = view.edits(lambda overlay: loaded[overlay.header.digest], self._open)
            if self.weights.is_empty:  # read the base now, and not during the first request
                with self.weights.switched_to(tensors):
                    pass
        return tensors, list(loaded.values())

    def _open(self, path: Path) -> TensorFile:
        return self._files.get(path) or self._files.setdefault(path, TensorFile(path))


class TorchEngine:
    """Holds a view's overlays, and puts them on the shared base while it translates."""

    def __init__(self, view: View, base: SharedBase) -> None:
        self._base = base
        self._tensors, self._overlays = base.load(view)
        self.capacity = Capacity(1, _BATCH_SENTENCES[base.weights.device.type])
        self._standardisers: dict[Direction, Standardiser] = {}

    def generate(
        self,
        view: View,
        sources: Sequence[list[int]],
        beam: int,
        limit: Limit,
        count: int,
        examples: Sequence[Sequence[Example]] = (),
        *,
        without_repeats: bool = False,
    ) -> list[Beam]:
        """With `examples`, each source is steered by its own."""
        start, ends, penalty = view.frame.start, view.ends, view.length_penalty
        limits = limit_of_each(limit, len(sources))
        by_length = sorted(range(len(sources)), key=lambda index: len(sources[index]))
        outputs: dict[int, Beam] = {}
        size = self.capacity.sentences

        def search(batch: list[int]) -> list[Beam]:
            decoder: Decoder
            framed = [sources[index] for index in batch]
            if examples:
                matches = [examples[index] for index in batch]
                decoder = SteeredDecoder(
                    view, weights, framed, matches, self._standardiser(view, weights)
                )
            else:
                decoder = decoder_for(view, weights, framed)
            most = [limits[index] for index in batch]
            return beam_search(decoder, start, ends, beam, most, penalty, without_repeats)

        with self._base.weights.switched_to(self._tensors) as weights:
            while batch := by_length[len(outputs) : len(outputs) + size]:
                try:
                    outputs.update(zip(batch, search(batch), strict=True))
                except torch.OutOfMemoryError:  # the caches grow with outputs of unknown length
                    if not (size := len(batch) // 2):
                        raise
        return [outputs[index][:count] for index in range(len(sources))]

    def _standardiser(self, view: View, weights: Weights) -> Standardiser:
        if view.direction not in self._standardisers:
            self._standardisers[view.direction] = Standardiser.of(view, weights)
        return self._standardisers[view.direction]
