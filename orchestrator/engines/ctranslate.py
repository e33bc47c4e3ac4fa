"""Beam search on CTranslate2, with a model that is assembled from a view."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import ctranslate2
import torch

from orchestrator.engines.conversions import is_worth_converting, load_converted
from orchestrator.engines.ctranslate_spec import assemble, is_expressible
from orchestrator.engines.cuda import load_cublas
from orchestrator.engines.footprint import weight_count
from orchestrator.engines.search import REPEATED_TOKENS, Capacity, Limit, limit_of_each
from orchestrator.families.network import best_device
from orchestrator.overlays.view import View
from orchestrator.precision import BYTES, HALF, Precision
from orchestrator.store.files import cached_sha256
from orchestrator.text.search import Beam, Hypothesis

_CAUSAL_CAPACITY = Capacity(1, 16)  # each hypothesis has its own copy of the prompt's state


def can_run(view: View, precision: Precision) -> bool:
    """On a CPU, CTranslate2 has no half precision. int8 has no other engine, whatever its size."""
    if precision != "int8" and not is_worth_converting(weight_count(view) * BYTES[precision]):
        return False
    is_half = precision in HALF
    lacks = is_half and precision not in ctranslate2.get_supported_compute_types(best_device().type)
    return is_expressible(view, precision) and not lacks


def open_translator(
    folder: str, precision: Precision, device: torch.device | None = None, causal: bool = False
) -> Any:
    """int8 gets a decoder a core: its products are so short that threads sharing one wait.

    A `causal` model is opened as a generator. Its batches come one by one, so it has one decoder.
    """
    threads, device = torch.get_num_threads(), device or best_device()
    decoders = threads if precision == "int8" and device.type == "cpu" and not causal else 1
    if device.type == "cuda":
        load_cublas()
    translator = (ctranslate2.Generator if causal else ctranslate2.Translator)(
        folder,
        device=device.type,
        device_index=device.index or 0,
        compute_type=precision,
        inter_threads=decoders,
        intra_threads=threads // decoders,
    )
    torch.set_num_threads(threads)  # CTranslate2 has set OpenMP's count, which is torch's too
    return translator


def _capacity(decoders: int) -> Capacity:
    """A decoder with a single core gets smaller batches, since each takes longer."""
    return Capacity(decoders, 64 if decoders == 1 else 32)


def _batch_size(sentences: int, capacity: Capacity) -> int:
    """More than a batch of sentences is divided so that every decoder has some."""
    decoders, full = capacity
    return full if sentences <= full else min(full, math.ceil(sentences / decoders))


def _per_token(view: View, score: float, length: int) -> float:
    """The mean log-probability, from the score by which CTranslate2 has ranked a hypothesis."""
    return float(score * length ** (view.length_penalty - 1))


def _content_key(view: View) -> object:
    """All stores share the conversions, and an unpacked model may claim another's `view.key`."""
    folders = [overlay.folder for overlay in (*view.overlays, *view.pruned_by)]
    files = [file for folder in folders for file in sorted(folder.glob("*.safetensors"))]
    tokens = view.vocabulary.size, view.vocabulary.framing
    return view.key, view.architecture, tokens, list(map(cached_sha256, files))


class CTranslate2Engine:
    """Holds a whole copy of a view's network. A token's name there is the number of its row."""

    def __init__(self, view: View, precision: Precision) -> None:
        def convert(folder: str) -> None:
            names = list(map(str, range(view.vocabulary.size)))
            assemble(view, names, names, precision).save(folder)

        causal = view.architecture.is_causal
        load = partial(open_translator, precision=precision, causal=causal)
        self._translator = opened = load_converted((_content_key(view), precision), convert, load)
        self.capacity = _CAUSAL_CAPACITY if causal else _capacity(opened.num_translators)

    def generate(
        self,
        view: View,
        sources: Sequence[list[int]],
        beam: int,
        limit: Limit,
        count: int,
        *,
        without_repeats: bool = False,
    ) -> list[Beam]:
        """CTranslate2 takes one limit a call, so sources with different ones go apart.

        So do prompts of different lengths: it would score the excess as part of the output.
        """
        is_causal = view.architecture.is_causal
        search = partial(
            self._continue if is_causal else self._search,
            beam_size=beam,
            num_hypotheses=count,
            length_penalty=view.length_penalty,
            no_repeat_ngram_size=REPEATED_TOKENS if without_repeats else 0,
            return_scores=True,
        )
        limits, outputs = limit_of_each(limit, len(sources)), dict[int, Beam]()
        by_length = sorted(range(len(sources)), key=lambda index: len(sources[index]))
        kinds = [
            (most, len(source) if is_causal else 0)
            for most, source in zip(limits, sources, strict=True)
        ]
        for (shared, _), group in itertools.groupby(by_length, kinds.__getitem__):
            batch = list(group)
            size = _batch_size(len(batch), self.capacity)
            found = search(view, [sources[index] for index in batch], shared, max_batch_size=size)
            outputs.update(zip(batch, found, strict=True))
        return [outputs[index] for index in range(len(sources))]

    def _search(
        self, view: View, sources: Sequence[list[int]], limit: int, **options: Any
    ) -> list[Beam]:
        forced = list(map(str, view.frame.start[1:]))
        results = self._translator.translate_batch(
            [list(map(str, source)) for source in sources],
            target_prefix=[forced] * len(sources) if forced else None,
            **options,
            max_input_length=0,
            max_decoding_length=limit,
        )
        return [
            [
                Hypothesis(
                    list(map(int, names[len(forced) :])),
                    _per_token(view, score, length=min(len(names) + 1, limit)),
                )
                for names, score in zip(result.hypotheses, result.scores, strict=True)
            ]
            for result in results
        ]

    def _continue(
        self, view: View, sources: Sequence[list[int]], limit: int, **options: Any
    ) -> list[Beam]:
        """CTranslate2 keeps the state after a `static_prompt`, so that is read only once."""
        (before, _, start), ends = view.frame, list(map(str, view.ends))
        results = self._translator.generate_batch(
            [list(map(str, [*source[len(before) :], *start])) for source in sources],
            static_prompt=list(map(str, before)),
            include_prompt_in_result=False,
            end_token=ends,
            return_end_token=True,
            **options,
            min_length=1,
            max_length=limit,
        )
        return [
            [
                Hypothesis(
                    [int(name) for name in names if name != ends[0]],
                    _per_token(view, score, length=len(names)),
                )
                for names, score in zip(result.sequences, result.scores, strict=True)
            ]
            for result in results
        ]
