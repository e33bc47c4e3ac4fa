"""Sixteen clients that send a sentence at a time, to one added language and spread over ten.

    python benchmarks/clients.py $MULTI30K folder     # `folder` keeps the model between runs

Each "language" is a part of Multi30k's German under another code, with a vocabulary and an overlay
of its own, as `add` makes them. t5-small knows German, so a few steps give output of usual length.
"""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import fmean, median, quantiles

import psutil
from races.endpoint import Endpoint, served, started
from races.workload import NEW_PIECES, SHORT_RUN, T5, Figures, Workload

from orchestrator.export.folders import export
from orchestrator.languages import Direction
from orchestrator.store.models import StoredModel

_CODES = ["nl", "sv", "da", "nb", "af", "is", "fy", "lb", "fo", "nds"]
_TRAINING = {"max_steps": 16, "batch_tokens": 512, "learning_rate": 7e-4, "dropout": 0}
_PAIRS = 2500  # of each language, all different
_PLAIN_SERVER = Path(__file__).parent / "plain_server.py"
_CLIENTS = 16
_REQUESTS = 128
_SMALL_GB = 0.55  # holds the shared base and the overlays, and no second copy of the network

_Start = Callable[[], AbstractContextManager[Endpoint]]


def make_model(multi30k: Workload, workload: Workload) -> StoredModel:
    workload.data.mkdir(parents=True, exist_ok=True)
    pairs, episodes = multi30k.pairs("train", "en", "de"), []
    for index, code in enumerate(_CODES):
        own, paths = pairs[index * _PAIRS : (index + 1) * _PAIRS], {}
        for split, part in {"valid": own[:2], "train": own[2:]}.items():
            paths[split] = str(prefix := workload.data / f"{split}-{code}")
            for side, lines in zip(("en", code), zip(*part, strict=True), strict=True):
                Path(f"{prefix}.{side}").write_text("\n".join(lines), encoding="utf-8")
        corpus = {"languages": ["en", code], "directions": [f"en-{code}"], **paths}
        episode = {"name": code, "corpora": [corpus], "vocabulary_size": NEW_PIECES}
        training = _TRAINING | {"validate_every": _TRAINING["max_steps"]}
        episodes.append(episode | SHORT_RUN | {"training": training})
    return workload.make("ten", {"pretrained": T5}, *episodes)


def under_load(endpoint: Endpoint, codes: Sequence[str], lines: list[str]) -> Figures:
    """Each client keeps to one language, and sends the next line as soon as it has an answer."""
    waiting, seconds, outputs = iter(lines), list[float](), list[str]()

    def client(code: str) -> None:
        for line in waiting:
            sent = time.perf_counter()
            outputs.extend(endpoint.post(Direction("en", code), [line]))
            seconds.append(time.perf_counter() - sent)

    for code in codes:  # which loads its engine
        endpoint.post(Direction("en", code), ["Yes."])
    began = time.perf_counter()
    with ThreadPoolExecutor(_CLIENTS) as clients:
        list(clients.map(client, itertools.islice(itertools.cycle(codes), _CLIENTS)))
    return {
        "rate": len(lines) / (time.perf_counter() - began),
        "median_seconds": median(seconds),
        "p95_seconds": quantiles(seconds, n=20)[-1],
        "characters_a_sentence": fmean(map(len, outputs)),
        "memory_gb": _translating_process(endpoint).memory_info().rss / 1e9,
    }


def _translating_process(endpoint: Endpoint) -> psutil.Process:
    server = psutil.Process(endpoint.pid)
    children = server.children(recursive=True)
    return next((c for c in children if "ServeReplica" in " ".join(c.cmdline())), server)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", help="which servers; none only makes the model")
    arguments = parser.parse_args()
    folder, ten, newest = arguments.folder.resolve(), _CODES, len(_CODES) + 1
    multi30k, workload = Workload(arguments.multi30k, folder), Workload(folder / "data", folder)
    model = make_model(multi30k, workload)
    for code in ten:
        if not (exported := folder / "exports" / code).exists():
            export(model, newest, "en", code, "ctranslate2", exported)

    def ours(version: int, memory: float) -> _Start:
        return partial(served, workload, f"ten@{version}", "--max-replicas", 1, "--memory", memory)

    plain = [sys.executable, str(_PLAIN_SERVER), str(folder / "exports")]
    servers: dict[str, tuple[_Start, list[list[str]]]] = {
        "base": (ours(1, _SMALL_GB), [["de"]]),
        "shared-base": (ours(newest, _SMALL_GB), [ten[:1], ten]),
        "own-copies": (ours(newest, 8), [ten[:1], ten]),
        "plain": (partial(started, plain), [ten[:1], ten]),
    }
    lines = [source for source, _ in multi30k.pairs("test_2016_flickr", "en", "de")][:_REQUESTS]
    for name in servers if arguments.only is None else arguments.only:
        start, loads = servers[name]
        with start() as endpoint:
            for codes in loads:
                print(name, len(codes), json.dumps(under_load(endpoint, codes, lines)), flush=True)


if __name__ == "__main__":
    main()
