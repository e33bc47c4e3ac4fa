"""Numbers without digits: in CLDR's words for them, or in Roman numerals."""

import itertools
import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from orchestrator.languages import primary
from orchestrator.text.inflection import fold
from orchestrator.text.scripts import is_word_boundary

_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN = range(2, 40)  # centuries and monarchs; a lone I is too often a word
WORD = re.compile(r"[^\s!-@\[-`{-~«»\u2010-\u205e]+")  # letters with their marks, in any script
_CONNECTORS = {"en": "and", "de": "und"}  # which CLDR leaves out of a hundred and five
_MAX_WORDS = 10  # of a number


class SpelledNumber(NamedTuple):
    start: int
    end: int
    value: int


@lru_cache(256)
def spelled_numbers(text: str, language: str) -> tuple[SpelledNumber, ...]:
    """The cardinal numbers in words, below a million."""
    reader, words, found, first = _reader(language), list(WORD.finditer(text)), [], 0
    while first < len(words):
        last = first
        if reader.may_begin_with(fold(words[first][0])):
            run = _run_of_words(words[first : first + _MAX_WORDS])
            for length in range(len(run), 0, -1):
                if (value := reader.value("".join(run[:length]))) is not None:
                    last = first + length - 1
                    if not (value > 10 and reader.ordinals.intersection(run[length : length + 1])):
                        found.append(SpelledNumber(words[first].start(), words[last].end(), value))
                    break
        first = last + 1
    return tuple(found)


def _run_of_words(words: list[re.Match[str]]) -> list[str]:
    """The first words, as far as only a space, a hyphen or an apostrophe parts them."""
    run = [fold(words[0][0])]
    for before, word in itertools.pairwise(words):
        if word.string[before.end() : word.start()] not in (" ", "-", "'", "’"):
            break
        run.append(fold(word[0]))
    return run


class _Reader:
    """Reads a language's numbers, from CLDR's spellings of 0 to 99, the hundreds and thousands."""

    def __init__(self, language: str) -> None:
        self._parts: dict[str, int] = {}  # spelled without spaces
        self._first_words = set[str]()
        for value in [*range(100), *range(100, 1001, 100)]:
            for words in map(WORD.findall, map(fold, _words_for(value, language))):
                self._parts.setdefault("".join(words), value)
                self._first_words.update(words[:1])
        for scale, times in itertools.product((100, 1000), (1, 2, 5)):  # hundred, from two hundred
            for whole, start in itertools.product(
                *(_words_for(n, language) for n in (scale * times, times))
            ):
                if (
                    whole.startswith(start)
                    and len(word := fold(whole[len(start) :]).strip(" -")) > 2
                ):
                    self._parts.setdefault(word, scale)
        self._connector = _CONNECTORS.get(primary(language))
        self._longest = max(map(len, self._parts), default=0)
        units = (_words_for(n, language, FormatPurpose.ORDINAL) for n in range(1, 10))
        self.ordinals = set(map(fold, itertools.chain(*units)))  # which end twenty-first
        self.may_begin_with = lru_cache(20_000)(self._may_begin_with)

    def _may_begin_with(self, word: str) -> bool:
        return word in self._first_words or self.value(word) is not None

    def value(self, letters: str) -> int | None:
        """The number that the letters spell, if they spell just one."""
        thousands, rest, room = 0, 0, 1001  # the next part must be less than `room`, or multiply
        while letters:
            if self._connector and room in (100, 1000):
                letters = letters.removeprefix(self._connector)
            starts = (letters[:length] for length in range(min(len(letters), self._longest), 0, -1))
            if not (part := next((start for start in starts if start in self._parts), None)):
                return None
            value, letters = self._parts[part], letters[len(part) :]
            if value == 1000 and not thousands:
                thousands, rest, room = (rest or 1) * 1000, 0, 1000
            elif value == 100 and 0 < rest < 100:
                rest, room = rest * 100, 100
            elif value < room:
                rest, room = rest + value, 100 if value >= 100 else 0
            else:
                return None
        return thousands + rest


@cache
def _reader(language: str) -> _Reader:
    return _Reader(language)


def _words_for(
    value: int, language: str, purpose: FormatPurpose = FormatPurpose.CARDINAL
) -> list[str]:
    with suppress(ValueError, RbnfError):  # the language has no rules for that
        if engine := _number_words(language):
            return sorted(set(engine.format_number(value, purpose).text_by_ruleset.values()))
    return []


def is_spelled_out(value: int, text: str, language: str) -> bool:
    words = _spellings(value, language).finditer(text)
    return any(all(is_word_boundary(text, end) for end in word.span()) for word in words)


@lru_cache(4096)
def _spellings(value: int, language: str) -> re.Pattern[str]:
    """A pattern for a number in words. A short ending may follow, but not the -zig of fünfzig."""
    purposes = (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL, FormatPurpose.YEAR)
    words = {word for purpose in purposes for word in _words_for(value, language, purpose)}
    forms = [re.escape(word) for word in sorted(words, key=len, reverse=True)]
    endings = r"[^\W\d]{0,2}" if primary(language) != "en" else ""  # not sixty, nor tent
    spellings = [rf"(?i:{'|'.join(forms)}){endings}"] if forms else []
    if value in _ROMAN:
        spellings.append("X" * (value // 10) + _ROMAN_UNITS[value % 10] + "(?:e|ème)?")
    return re.compile("|".join(spellings) or "(?!)")


@cache
def _number_words(language: str) -> RbnfEngine | None:
    code = {"nb": "no", "tl": "fil"}.get(primary(language), primary(language))
    is_known = code in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(code) if is_known else None
