"""Sentences a second from English into German on t5-small, at beam 4."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ctranslate2
from sacrebleu import corpus_bleu
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from orchestrator.engines.ctranslate import open_translator
from orchestrator.families.network import best_device
from orchestrator.families.products import compute_dtype
from orchestrator.languages import Direction
from orchestrator.store.models import StoredModel
from races import by_hand
from races.endpoint import served
from races.workload import T5, Figures, Rounds, Workload

_WAY = Direction("en", "de")
_PROMPT = "translate English to German: "
_MAX_BLEU_LOSS = 0.3
_ENGINE_BATCHES = (16, 32)  # in sentences; the faster counts
_QUICK_TEST_LINES = 640
_QUICK_VALID_LINES = 32

Translate = Callable[[Sequence[str]], list[str]]


def rounds(workload: Workload) -> Rounds:
    model = _model(workload)
    is_int8 = _WAY in model.version(1).assessment.int8
    pairs = workload.pairs("test_2016_flickr", *_WAY)
    sources, references = zip(*pairs[: _QUICK_TEST_LINES if workload.quick else None], strict=True)
    tokenizer = AutoTokenizer.from_pretrained(T5)
    peer, engine = _generate(tokenizer), _engine(workload, tokenizer, is_int8)

    def timed(name: str, translate: Translate) -> Figures:
        translate(sources[:8])
        began = time.perf_counter()
        outputs = translate(sources)
        return {
            f"{name}_rate": len(sources) / (time.perf_counter() - began),
            f"{name}_bleu": corpus_bleu(outputs, [references]).score,
        }

    while True:
        bare = (
            timed("engine", partial(engine, size)) | {"engine_batch": size}
            for size in _ENGINE_BATCHES
        )
        figures = timed("peer", peer) | max(bare, key=lambda figures: figures["engine_rate"])
        with served(workload, model.label(1)) as endpoint:  # not beside the others' turns
            figures |= timed("our", partial(endpoint.translate, _WAY))
        is_as_good = figures["our_bleu"] >= figures["peer_bleu"] - _MAX_BLEU_LOSS
        yield figures | {
            "int8": is_int8,
            "serve_speedup": figures["our_rate"] / figures["peer_rate"] if is_as_good else 0,
            "serve_share_of_engine": figures["our_rate"] / figures["engine_rate"],
        }


def _model(workload: Workload) -> StoredModel:
    corpus, base = workload.corpus("de", "valid"), {"pretrained": T5, "precision": "int8"}
    if not workload.quick:
        return workload.make("served", base | {"corpora": [corpus]})
    # So few lines cannot judge int8, which the race then does on the test text alone.
    pairs = workload.pairs("val", *_WAY)[:_QUICK_VALID_LINES]
    few = workload.folder / "few"
    few.parent.mkdir(parents=True, exist_ok=True)
    for code, lines in zip(_WAY, zip(*pairs, strict=True), strict=True):
        few.with_suffix(f".{code}").write_text("\n".join(lines), encoding="utf-8")
    corpora = [corpus | {"valid": str(few)}]
    return workload.make("served-quick", base | {"corpora": corpora}, gate={"max_int8_loss": 100})


def _generate(tokenizer: Any) -> Translate:
    device = best_device()
    network = AutoModelForSeq2SeqLM.from_pretrained(T5, dtype=compute_dtype(device)).to(device)

    def translate(texts: Sequence[str]) -> list[str]:
        outputs = by_hand.generate(network, tokenizer([_PROMPT + t for t in texts]).input_ids)
        return list(tokenizer.batch_decode(outputs, skip_special_tokens=True))

    return translate


def _engine(
    workload: Workload, tokenizer: Any, is_int8: bool
) -> Callable[[int, Sequence[str]], list[str]]:
    """CTranslate2 with its own converter, and the endpoint's precision and threads."""
    folder = str(workload.folder / "t5-ctranslate2")
    ctranslate2.converters.TransformersConverter(T5).convert(folder, force=True)
    engine = open_translator(folder, "int8" if is_int8 else "float32")

    def translate(batch: int, texts: Sequence[str]) -> list[str]:
        ids = tokenizer([_PROMPT + text for text in texts]).input_ids
        pieces = list(map(tokenizer.convert_ids_to_tokens, ids))
        results = engine.translate_batch(pieces, beam_size=4, max_batch_size=batch)
        return [tokenizer.convert_tokens_to_string(result.hypotheses[0]) for result in results]

    return translate
