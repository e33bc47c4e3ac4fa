"""Verse bridges: Paratext and eBible write `<range>` for a verse that the line before includes."""

from collections.abc import Iterable, Iterator

from orchestrator.corpora.readers.files import Unit
from orchestrator.languages import Pair

BRIDGE = "<range>"


class MergedVerse(str):
    """An empty side in place of a verse whose text has been added to the pair before."""


def merged_units(numbered: Iterable[tuple[int, Pair]]) -> Iterator[Unit]:
    """A unit for each pair and its line. The verses of a bridge are joined on both sides."""
    passage: list[Unit] = []
    for line, pair in numbered:
        if passage and BRIDGE not in (pair[0].strip(), pair[1].strip()):
            yield from _merged(passage)
            passage = []
        passage.append(Unit(*pair, line=line))
    yield from _merged(passage)


def _merged(passage: list[Unit]) -> list[Unit]:
    if not passage or (len(passage) == 1 and BRIDGE not in passage[0].pair):
        return passage
    first, second = map(_side, zip(*(unit.pair for unit in passage), strict=True))
    emptied = [Unit(MergedVerse(), MergedVerse())] * (len(passage) - 1)
    return [Unit(first, second, line=passage[0].line), *emptied]


def _side(verses: tuple[str, ...]) -> str:
    """A passage in one language. Empty if it lacks a verse, which the other side would have."""
    if verses[0].strip() == BRIDGE:
        return ""
    missing = (verse for verse in verses if not verse.strip())  # may be `Unreviewed`
    return next(missing, " ".join(verse for verse in verses if verse.strip() != BRIDGE))
