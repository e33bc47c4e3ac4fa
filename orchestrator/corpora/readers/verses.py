"""Verse bridges: Paratext and eBible write `<range>` for a verse that the line before includes."""

from collections.abc import Iterable, Iterator

from orchestrator.languages import Pair

BRIDGE = "<range>"


class MergedVerse(str):
    """An empty side in place of a verse whose text has been added to the pair before."""


def merge_bridges(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Join the verses of each bridge on both sides. The number of pairs stays the same."""
    passage: list[Pair] = []
    for pair in pairs:
        if passage and BRIDGE not in (pair[0].strip(), pair[1].strip()):
            yield from _merged(passage)
            passage = []
        passage.append(pair)
    yield from _merged(passage)


def _merged(passage: list[Pair]) -> list[Pair]:
    if not passage or (len(passage) == 1 and BRIDGE not in passage[0]):
        return passage
    first, second = map(_side, zip(*passage, strict=True))
    return [(first, second), *[(MergedVerse(), MergedVerse())] * (len(passage) - 1)]


def _side(verses: tuple[str, ...]) -> str:
    """A passage in one language. Empty if it lacks a verse, which the other side would have."""
    if verses[0].strip() == BRIDGE:
        return ""
    missing = (verse for verse in verses if not verse.strip())  # may be `Unreviewed`
    return next(missing, " ".join(verse for verse in verses if verse.strip() != BRIDGE))
