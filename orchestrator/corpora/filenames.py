"""What the names of a file and its folders say about its languages."""

import re
from functools import lru_cache
from pathlib import PurePath

from orchestrator.corpora.readers.files import COMPRESSED
from orchestrator.languages import closest, is_language

# A region counts only in the usual spelling, since `en-de` and `EN-DE` are two languages.
_CODE = re.compile(
    r"(?<![^\W_])(?:[a-z]{2,3}(?:[-_][A-Z][a-z]{3})?(?:[-_](?:r?[A-Z]{2}|419))?(?:@[a-z]+)?"
    r"|[A-Z]{2,3})(?![^\W_])"
)


def uncompressed(name: PurePath) -> PurePath:
    return name.with_suffix("") if name.suffix.lower() in COMPRESSED else name


def split_ending(name: PurePath) -> tuple[PurePath, str]:
    """The prefix and the language of a file such as `train.de`, `train.de.txt` or `de.txt.gz`."""
    name = uncompressed(name)
    prefix, _, ending = (name.stem if name.suffix.lower() == ".txt" else name.name).rpartition(".")
    return name.parent / f"{prefix}.", ending


def codes_in(name: PurePath, languages: tuple[str, str]) -> list[str]:
    """The languages in the nearest part of a path that has any, as it spells them."""
    parts = (uncompressed(name).stem, *reversed(name.parent.parts))
    return next(filter(None, (_codes(part, languages) for part in parts)), [])


@lru_cache(maxsize=4096)
def _codes(part: str, languages: tuple[str, str]) -> list[str]:
    if part.lower().replace("_", "-") in (code.lower().replace("_", "-") for code in languages):
        return [part]
    # Too many words are three-letter codes (`app`, `doc`) for any but the plan's own to count.
    return [
        word
        for word in _CODE.findall(part)
        if any(closest(code, [word]) for code in languages)
        or (not re.fullmatch("[A-Za-z]{3}", word) and is_language(word))
    ]
