"""Recognises a sentence in stored text, whatever its case, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterable

from orchestrator.errors import InputError

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"  # each letter counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_TAG = re.compile(r"<[^<>]*>")


def words_of(text: str) -> str:
    """The words in lower case, each between two spaces, so that `in` finds only whole words."""
    return f" {' '.join(_WORD.findall(unicodedata.normalize('NFKC', text).casefold()))} "


class Sentence:
    def __init__(self, text: str) -> None:
        self.text, self.words = text, words_of(_TAG.sub(" ", text))
        if not self.words.strip():
            raise InputError("the sentence has no words; give it in quotes, as it was written")
        self._spellings = {self.words, words_of(text)}

    def is_in(self, texts: Iterable[str | None]) -> bool:
        """Whether any of the texts has the sentence, alone or in a longer text, or around tags."""
        return any(
            spelling in words
            for text in filter(None, texts)
            for words in map(words_of, {text, _TAG.sub(" ", text), _TAG.sub("", text)})
            for spelling in self._spellings
        )
