"""Numbers without digits: in CLDR's words for them, or in Roman numerals."""

import re
from contextlib import suppress
from functools import cache, lru_cache

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from orchestrator.languages import primary
from orchestrator.text.scripts import is_word_boundary

_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN = range(2, 40)  # centuries and monarchs; a lone I is too often a word


def has_number_words(language: str) -> bool:
    return _number_words(language) is not None


def is_spelled_out(value: int, text: str, language: str) -> bool:
    words = _spellings(value, language).finditer(text)
    return any(all(is_word_boundary(text, end) for end in word.span()) for word in words)


@lru_cache(4096)
def _spellings(value: int, language: str) -> re.Pattern[str]:
    """A pattern for a number in words. A short ending may follow, but not the -zig of fünfzig."""
    words = set[str]()
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL, FormatPurpose.YEAR):
        with suppress(ValueError, RbnfError):  # the language has no rules for that
            if engine := _number_words(language):
                words.update(engine.format_number(value, purpose).text_by_ruleset.values())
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
