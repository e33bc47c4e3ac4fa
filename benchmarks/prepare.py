"""Time and peak memory of preparing a corpus: cleaning, SentencePiece and token ids.

    python benchmarks/prepare.py 300000 3000000

The text is made up, with Zipf-distributed words from a lexicon of 200,000 for each language.
Each size is prepared in a process of its own.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

_PLAN = "{model: m, base: {vocabulary_size: 32000, corpora: [{languages: [en, cs], train: text}]}}"
_ALPHABETS = {"en": "etaoinshrdlucmfwypvbgk", "cs": "oeanitvslkrdpímuázjyěcbéhřýžčšů"}
_WORDS = 200_000
_CHUNK = 10_000


def write_text(path: Path, alphabet: str, lines: int) -> None:
    random = np.random.default_rng(len(alphabet))
    letters = random.choice(list(alphabet), (_WORDS, 10)).tolist()
    lexicon = ["".join(word[: 2 + len(str(rank)) + rank % 3]) for rank, word in enumerate(letters)]
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, lines, _CHUNK):
            count = min(_CHUNK, lines - start)
            ranks = (_WORDS ** random.random((count, 24))).astype(int).tolist()
            for row, length in zip(ranks, random.integers(8, 25, count), strict=True):
                file.write(" ".join([lexicon[rank] for rank in row[:length]]) + "\n")


def measure(folder: Path) -> tuple[float, int]:
    from orchestrator.controller.planning import resolve_plan
    from orchestrator.episode.pending import Pending
    from orchestrator.episode.prepare import prepare
    from orchestrator.overlays.lineage import Lineage
    from orchestrator.plan.loader import load_plan
    from orchestrator.progress import unwatched
    from orchestrator.store.models import Store

    start = time.perf_counter()
    model = Store.at(folder / "store").model("m")
    [pending] = resolve_plan(load_plan(folder / "plan.yaml"), model, unwatched)
    assert isinstance(pending, Pending)
    prepare(pending, Lineage(), 32_000, model.stages, unwatched)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main(sizes: list[int]) -> None:
    for pairs in sizes:
        with (
            tempfile.TemporaryDirectory() as name,
            multiprocessing.get_context("spawn").Pool(1) as pool,
        ):
            folder = Path(name)
            (folder / "plan.yaml").write_text(_PLAN)
            for code, alphabet in _ALPHABETS.items():
                write_text(folder / f"text.{code}", alphabet, pairs)
            seconds, peak = pool.apply(measure, [folder])
        print(f"{pairs:,} pairs: {seconds:.0f} s, peak {peak / 1e9:.2f} GB", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [300_000, 3_000_000])
