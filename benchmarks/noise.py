"""How much noise cleaning finds, and how much quality that wins back; see docs/corpora.md.

    python benchmarks/noise.py DATA FOLDER [--train lg]

DATA is as for `languages.py`. A fifth of the targets are shuffled, or replaced by Multi30k's
French. `--train` also teaches t5-small that language from the shuffled text, with and without
cleaning, and from the clean text.
"""

import argparse
import random
from pathlib import Path

from languages import CODES, splits
from races.workload import SHORT_RUN, T5, Workload

from orchestrator.corpora.noise import find_noise
from orchestrator.languages import Direction, Pair

_NOISE_SHARE = 0.2
_TRAINING = {"max_steps": 100, "batch_tokens": 512, "learning_rate": 7e-4, "dropout": 0}


def spoiled(pairs: list[Pair], foreign: list[str] | None = None) -> tuple[list[Pair], set[int]]:
    """The pairs with noise, and where it is."""
    bad = random.Random(1).sample(range(len(pairs)), round(_NOISE_SHARE * len(pairs)))
    wrong = dict(zip(bad, foreign or [pairs[n][1] for n in bad[1:] + bad[:1]], strict=False))
    return [(source, wrong.get(n, target)) for n, (source, target) in enumerate(pairs)], set(bad)


def valid_chrf(folder: Path, code: str, train: list[Pair], valid: list[Pair], keep: bool) -> float:
    folder.mkdir(parents=True)
    corpus = {"languages": ["en", code], "directions": [f"en-{code}"], "keep_noise": keep}
    for split, pairs in {"train": train, "valid": valid}.items():
        for ending, lines in zip(("en", code), zip(*pairs, strict=True), strict=True):
            (folder / f"{split}.{ending}").write_text("\n".join(lines), encoding="utf-8")
    episode = SHORT_RUN | {"name": code, "corpora": [corpus | {"train": "train", "valid": "valid"}]}
    episode["training"] = _TRAINING | {"validate_every": _TRAINING["max_steps"]}
    model = Workload(folder, folder).make("m", {"pretrained": T5}, episode)
    return model.version(2).assessment.scores["valid"][f"en-{code}"].chrf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", choices=CODES)
    options = parser.parse_args()
    multi30k = Workload(options.data / "multi30k", options.folder)
    french = [target for _, target in multi30k.pairs("train", "en", "fr")]
    for code in CODES:
        train, valid, _ = splits(code, options.data)
        clean = list(dict.fromkeys(train))
        texts = {"clean": (clean, set()), "shuffled": spoiled(clean)}
        for name, (pairs, bad) in (texts | {"foreign": spoiled(clean, french)}).items():
            left_out = {n for n, verdict in find_noise(pairs, Direction("en", code)) if verdict}
            found, lost = len(left_out & bad), len(left_out - bad)
            good = len(pairs) - len(bad)
            print(f"{code}, {name}: found {found} of {len(bad)}, and lost {lost} of {good}")
        if code == options.train:
            for name, keep in (("clean", False), ("shuffled", True), ("shuffled", False)):
                folder = options.folder.resolve() / f"{code}-{name}-{keep}"
                chrf = valid_chrf(folder, code, texts[name][0], valid, keep)
                print(f"{code}, {name}, keep_noise {keep}: {chrf:.1f} chrF", flush=True)


if __name__ == "__main__":
    main()
