"""What ten minutes teach t5-small of a new language: Lingraft, another checkout, and transformers.

    python benchmarks/languages.py DATA FOLDER [--checkout PATH] [--minutes 3 10] [--only uk]

DATA has `tico19/en-lg.tmx`, `tatoeba/en-uk/` and `multi30k/`. Each run adds a line to
FOLDER/results.jsonl, and is not made again. docs/add.md describes the entrants.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from races.workload import T5, Figures, Workload, command
from sacrebleu import corpus_bleu, corpus_chrf

from orchestrator.corpora.readers import Wanted, read_pairs
from orchestrator.languages import Direction, Pair

_PREFIXES = {  # of training, validation and test text
    "uk": ("tatoeba/en-uk", ("train", "val", "test")),
    "cs": ("multi30k", ("train", "val", "test_2016_flickr")),
}
CODES = [*_PREFIXES, "lg"]
_HELD_OUT_EVERY = 15  # of TICO-19's pairs, one is test text and one validation text
_TEST_PAIRS = 300


@dataclass(frozen=True)
class Language:
    """Its text, as files `train`, `val` and `test` in `folder`."""

    code: str
    folder: Path

    @classmethod
    def write(cls, code: str, data: Path, folder: Path) -> "Language":
        train, valid, test = splits(code, data)
        folder.mkdir(parents=True, exist_ok=True)
        test = test[:: max(1, len(test) // _TEST_PAIRS)]
        for split, pairs in {"train": train, "val": valid, "test": test}.items():
            for ending, lines in zip(("en", code), zip(*pairs, strict=True), strict=True):
                (folder / f"{split}.{ending}").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return cls(code, folder)

    def score(self, outputs: Sequence[str]) -> Figures:
        references = [(self.folder / f"test.{self.code}").read_text("utf-8").splitlines()]
        chrf, bleu = corpus_chrf(outputs, references), corpus_bleu(outputs, references)
        return {"chrf": chrf.score, "bleu": bleu.score}


def splits(code: str, data: Path) -> list[list[Pair]]:
    if code in _PREFIXES:
        folder, prefixes = _PREFIXES[code]
        return [Workload(data / folder, data).pairs(prefix, "en", code) for prefix in prefixes]
    pairs = list(read_pairs([data / "tico19/en-lg.tmx"], Wanted(("en", code))))
    valid = _HELD_OUT_EVERY // 2
    train = [pair for n, pair in enumerate(pairs) if n % _HELD_OUT_EVERY not in (0, valid)]
    return [train, pairs[valid::_HELD_OUT_EVERY], pairs[::_HELD_OUT_EVERY]]


def added(checkout: Path, language: Language, minutes: float, folder: Path) -> Figures:
    """The whole of `lingraft add` is timed. A version that its gate refuses is scored too."""
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    options = ["--from", "en", "--to", language.code, "--store", "store"]
    began = time.monotonic()
    add = command("add", "m", "--base", T5, "--minutes", minutes, language.folder / "train")
    status = subprocess.run([*add, *options], cwd=folder, env=environment).returncode
    took = (time.monotonic() - began) / 60
    sources = (language.folder / "test.en").read_bytes()
    translate = [*command("translate", "m@2"), *options]
    outputs = subprocess.check_output(translate, input=sources, cwd=folder, env=environment)
    (folder / "test.out").write_bytes(outputs)
    return language.score(outputs.decode().splitlines()) | {"took": took, "status": status}


def by_hand(language: Language, minutes: float, folder: Path) -> Figures:
    """Its method and rate are chosen on the first language that it gets, and then kept."""
    from races.quality import Entry, Peer, best_entry, within  # imports PEFT

    peer = Peer(Workload(language.folder, folder), Direction("en", language.code))
    if not (chosen := folder.with_name("peer.json")).exists():
        chosen.write_text(json.dumps(best_entry(peer)))
    outputs, figures = within(minutes, peer, Entry(*json.loads(chosen.read_text())))
    (folder / "test.out").write_text("\n".join(outputs), encoding="utf-8")
    return language.score(outputs) | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--checkout", type=Path, help="another Lingraft, such as a release")
    parser.add_argument("--minutes", type=float, nargs="+", default=[10])
    parser.add_argument("--only", nargs="+", default=CODES, help="languages")
    parser.add_argument("--entrants", nargs="+", help="of lingraft, checkout and peer")
    options = parser.parse_args()
    entrants: dict[str, Callable[[Language, float, Path], Figures]] = {
        "lingraft": partial(added, Path(__file__).resolve().parents[1]),
        **({"checkout": partial(added, options.checkout.resolve())} if options.checkout else {}),
        "peer": by_hand,
    }
    top = options.folder.resolve()
    for code in options.only:
        language = Language.write(code, options.data, top / code)
        for minutes in options.minutes:
            for name in options.entrants or entrants:
                if not (folder := top / f"{code}-{name}-{minutes:g}").exists():
                    folder.mkdir()
                    row = {"language": code, "entrant": name, "minutes": minutes}
                    line = json.dumps(row | entrants[name](language, minutes, folder))
                    with (top / "results.jsonl").open("a") as results:
                        print(line, file=results)
    print((top / "results.jsonl").read_text())


if __name__ == "__main__":
    main()
