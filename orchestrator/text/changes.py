"""A number, unit or date whose meaning a translation has changed."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError

from orchestrator.languages import primary


class Correction(NamedTuple):
    """What is to stand between two places of a text."""

    start: int
    end: int
    text: str


class Change(NamedTuple):
    """A part of the source that came out wrong. It has a correction only where that is certain."""

    start: int
    end: int
    correction: Correction | None = None  # of the translation
    digits: str = ""  # of a number in words, which a model may keep better in that form


def corrected(text: str, corrections: Iterable[Correction]) -> str:
    """Of two corrections that overlap, only the first is made."""
    parts, done = [], 0
    for start, end, new in sorted(corrections):
        if start >= done:
            parts += [text[done:start], new]
            done = end
    return "".join(parts) + text[done:]


@cache
def locale_of(language: str) -> Locale | None:
    """CLDR's conventions for a language, if it has any."""
    for code in (language, primary(language)):
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(code, sep="-")
    return None
