"""What a translation memory gains and costs, on a Debian system's catalogues; see docs/memory.md.

python benchmarks/memory.py MODEL [--language de] [--split valid]
python benchmarks/memory.py --scale 1000000
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import psutil
from catalogues import Catalogues
from confidence import print_confidence
from sacrebleu import corpus_bleu, corpus_chrf

from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.languages import Direction, Pair
from orchestrator.memory.index import Entry, Index, write_entries
from orchestrator.memory.memory import Memory
from orchestrator.store.models import Store
from orchestrator.text.layer import Text, TextTranslation

_SINGLY = 30  # sentences that are also timed one at a time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--language", default="de")
    parser.add_argument("--split", choices=("valid", "test"), default="test")
    parser.add_argument("--scale", type=int, help="time look-ups among so many pairs")
    options = parser.parse_args()
    text = Catalogues.read(options.language)
    if options.scale:
        measure_scale(text, options.scale, options.language)
        return
    model, number = Store.at().find(options.model)
    translator = Translator.of(model, model.resolve(number), EnginePool())
    direction = translator.lineage.direction("en", options.language)
    measure_gain(translator, direction, text, getattr(text, options.split))


def measure_gain(
    translator: Translator, direction: Direction, text: Catalogues, pairs: Sequence[Pair]
) -> None:
    memory = Memory(direction.target, (Index.of(Entry(*pair) for pair in text.rest),))
    recalled = sum(memory.exact(source) == target for source, target in text.rest)
    print(f"{recalled:,} of {len(text.rest):,} stored pairs come back")

    def timed(pairs: Sequence[Pair], used: Memory | None) -> tuple[list[TextTranslation], float]:
        began, texts = time.perf_counter(), [Text(source) for source, _ in pairs]
        return translator.translate_texts(
            texts, direction, memory=used
        ), time.perf_counter() - began

    both = (None, memory)
    valid = [timed(text.valid, used)[0] for used in both]  # which also loads the engines
    percents = [max((m.percent for m in memory.near(source)), default=0) for source, _ in pairs]
    scored, alone, served = list[Pair](), list[TextTranslation](), list[TextTranslation]()
    for name, low, high in (("50% or more", 50, 100), ("40 to 49%", 1, 49), ("none", 0, 0)):
        group = [pair for pair, p in zip(pairs, percents, strict=True) if low <= p <= high]
        (before, seconds), (after, steered_seconds) = (timed(group, used) for used in both)
        copies = [memory.near(source)[0].target if low else "" for source, _ in group]
        same = sum(a.candidates == b.candidates for a, b in zip(before, after, strict=True))
        singly = [sum(timed([pair], used)[1] for pair in group[:_SINGLY]) for used in both]
        print(
            f"match {name}, {len(group)} lines, {same} unchanged: model {_scores(before, group)}, "
            f"copy {_scores(copies, group)}, steered {_scores(after, group)}; "
            f"{steered_seconds / seconds:.2f} times the time, {singly[1] / singly[0]:.2f} singly"
        )
        scored, alone, served = scored + group, alone + before, served + after
    print(f"all: model {_scores(alone, scored)}, steered {_scores(served, scored)}")
    print_confidence("alone", [valid[0], valid[0]], text.valid, alone, scored)
    print_confidence("with the memory", valid, text.valid, served, scored)


def _scores(results: Sequence[TextTranslation | str], pairs: Sequence[Pair]) -> str:
    outputs = [result if isinstance(result, str) else result.candidates[0] for result in results]
    references = [[target for _, target in pairs]]
    bleu, chrf = (metric(outputs, references).score for metric in (corpus_bleu, corpus_chrf))
    return f"{bleu:.1f} / {chrf:.1f}"


def measure_scale(text: Catalogues, count: int, language: str) -> None:
    """Each made-up pair is two real ones joined, so that words are as frequent as in real text."""

    def entries() -> Iterator[Entry]:
        chance = random.Random(0)
        for first, second in (chance.sample(text.rest, 2) for _ in range(count)):
            yield Entry(f"{first[0]} {second[0]}", f"{first[1]} {second[1]}")

    with tempfile.TemporaryDirectory() as folder:
        write_entries(entries(), path := Path(folder, "memory.jsonl.gz"))
        before, began = psutil.Process().memory_info().rss, time.perf_counter()
        memory = Memory(language, (Index.load(path),))
        loading, held = time.perf_counter() - began, psutil.Process().memory_info().rss - before
        print(f"{path.stat().st_size / 1e6:.0f} MB on disk")
        print(f"{held / 1e6:.0f} MB and {loading:.0f} s to load")
    seconds = []
    for (first, _), (second, _) in zip(text.test, text.rest, strict=False):
        began = time.perf_counter()
        if not memory.exact(query := f"{first} {second}"):
            memory.near(query)
        seconds.append(time.perf_counter() - began)
    median, slow, slowest = 1000 * np.quantile(seconds, [0.5, 0.95, 1])
    print(
        f"a look-up: median {median:.1f} ms, 95th percentile {slow:.1f} ms, most {slowest:.1f} ms"
    )


if __name__ == "__main__":
    main()
