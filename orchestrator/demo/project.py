"""Lays the demo out as a user's project would be: a plan, and text files beside it."""

from collections import Counter
from importlib.resources import files
from pathlib import Path

from orchestrator.corpora.twins import wording
from orchestrator.demo.phrases import Phrase, generate

MODEL = "demo"
LANGUAGES = ("en", "de", "fr", "ro", "ta")

_SIZES = {"test": 200, "valid": 200, "train": 8000}


def write_project(folder: Path) -> tuple[Path, list[Phrase]]:
    """Returns the plan's path and the test phrases."""
    phrases = iter(_without_twins_first(generate(LANGUAGES, sum(_SIZES.values()))))
    splits = {split: [next(phrases) for _ in range(size)] for split, size in _SIZES.items()}
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for split, rows in splits.items():
        for code in LANGUAGES:
            text = "".join(f"{row[code]}\n" for row in rows)
            (folder / "data" / f"{split}.{code}").write_text(text, encoding="utf-8")
    plan = folder / "plan.yaml"
    plan.write_bytes((files(__package__) / "plan.yaml").read_bytes())
    return plan, splits["test"]


def _without_twins_first(phrases: list[Phrase]) -> list[Phrase]:
    """A twin of a held-out phrase, such as one with another number, would not be trained on."""
    seen = Counter((code, wording(text)) for phrase in phrases for code, text in phrase.items())
    return sorted(
        phrases, key=lambda phrase: max(seen[c, wording(t)] for c, t in phrase.items()) > 1
    )
