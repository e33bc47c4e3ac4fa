"""Beam search on CTranslate2, with a model that is assembled from a view."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import ctranslate2
import torch

from orchestrator.engines.ctranslate_spec import assemble
from orchestrator.models.network import best_device
from orchestrator.models.view import View


class Crew(NamedTuple):
    """How an engine divides its work. Its decoders share one copy of the weights."""

    decoders: int
    threads_each: int
    batch_sentences: int


def crew(int8: bool) -> Crew:
    """int8's products are so short that threads sharing one mostly wait for each other."""
    threads = torch.get_num_threads()
    return Crew(threads, 1, 16) if int8 and best_device().type == "cpu" else Crew(1, threads, 64)


class CTranslate2Engine:
    """Tokens are named by their rows."""

    def __init__(self, view: View, int8: bool) -> None:
        names = list(map(str, range(view.vocabulary.size)))
        self._crew = crew(int8)
        with tempfile.TemporaryDirectory() as folder:
            assemble(view, names, names, int8).save(folder)
            self.size = Path(folder, "model.bin").stat().st_size // (4 if int8 else 1)
            self._translator = ctranslate2.Translator(
                folder,
                device=best_device().type,
                compute_type="int8" if int8 else "float32",
                inter_threads=self._crew.decoders,
                intra_threads=self._crew.threads_each,
            )

    def generate(
        self, view: View, sources: Sequence[list[int]], beam: int, limit: int, count: int
    ) -> list[list[list[int]]]:
        forced = list(map(str, view.frame.start[1:]))
        results = self._translator.translate_batch(
            [list(map(str, source)) for source in sources],
            target_prefix=[forced] * len(sources) if forced else None,
            beam_size=beam,
            num_hypotheses=count,
            length_penalty=1.0,
            max_batch_size=self._crew.batch_sentences,
            max_input_length=0,
            max_decoding_length=limit,
        )
        return [[list(map(int, h[len(forced) :])) for h in result.hypotheses] for result in results]
