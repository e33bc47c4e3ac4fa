"""Text in capitals, which a model translates far better as an ordinary sentence."""

import re
from collections.abc import Collection

from orchestrator.languages import primary

_LONGEST_ACRONYM = 3  # that would be another word in lower case, as US and WHO are
_DOTTED_I = ("tr", "az")


def is_in_capitals(text: str) -> bool:
    """Whether every letter is a capital, and there are more than an acronym has."""
    return text.isupper() and _LONGEST_ACRONYM < sum(map(str.isupper, text)) == sum(
        map(str.isalpha, text)
    )


def sentence_case(text: str, language: str, kept: Collection[str] = ()) -> str:
    """The text in lower case, but for its first letter and the words in `kept`."""
    kept = {*kept, "I"} if primary(language) == "en" else kept
    words = re.sub(
        r"\w+", lambda word: word[0] if word[0] in kept else lower(word[0], language), text
    )
    return re.sub(r"\w", lambda first: upper(first[0], language), words, count=1)


def upper(text: str, language: str) -> str:
    if primary(language) == "ka":  # Georgian text has no capitals, though Unicode has them
        return text
    return (text.replace("i", "İ") if primary(language) in _DOTTED_I else text).upper()


def lower(text: str, language: str) -> str:
    if primary(language) in _DOTTED_I:
        text = text.replace("I", "ı").replace("İ", "i")
    return text.lower()
