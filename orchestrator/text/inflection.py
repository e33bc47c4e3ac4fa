"""Whether two words are forms of one word.

simplemma's dictionaries give the lemma in some fifty languages. A word that they lack goes by its
Snowball stem, and in a language without a stemmer by a plain rule: the word less its final vowels,
and then a short ending.
"""

import os
import unicodedata
from collections.abc import Callable
from functools import cache, cached_property, lru_cache

from orchestrator.languages import primary
from orchestrator.text.scripts import weighted_length

_LEMMATISER_CODES = {"bs": "hbs", "hr": "hbs", "sr": "hbs", "no": "nb", "fil": "tl"}
_STEMMER_CODES = {"bs": "sr", "hr": "sr", "nb": "no", "nn": "no"}
_VARIANTS = str.maketrans("şţŞŢ’ʼ", "șțȘȚ''")  # a cedilla for Romanian's comma, and apostrophes
_VOWELS = "aeiouyаеиіїоуыьэюяєαεηιουω"
_SHORTEST_STEM = 3
_LONGEST_ENDING = 3
_LEFT_BY_STEMMER = 2  # letters of an ending, as the ur of Romanian coronavirusuri
_CACHED_WORDS = 50_000


def fold(word: str) -> str:
    """A word without the differences of case and typography."""
    return word.translate(_VARIANTS).casefold().replace("i\u0307", "i")  # the fold of Turkish İ


def shared_length(word: str, other: str) -> int:
    """How many letters two words begin with alike."""
    return len(os.path.commonprefix([word, other]))  # noqa: RUF071


class Inflection:
    """The word forms of one language. Its dictionary is loaded when it is first needed."""

    def __init__(self, language: str) -> None:
        self.language = primary(language)
        self.lemma = lru_cache(_CACHED_WORDS)(self._lemma)

    def is_form_of(self, word: str, listed: str) -> bool:
        """Whether `word` is `listed` or an inflection of it: carts of cart, but not the reverse."""
        if fold(word) == fold(listed):
            return True
        if not (word[-1].isalpha() or _is_mark(word[-1])) or listed[-1].isdigit():
            return False
        if (lemma := self.lemma(word)) and fold(lemma) == fold(listed):
            return True
        return not (lemma and self.lemma(listed)) and self.stem(listed) in self.possible_stems(word)

    def shares_lemma(self, word: str, other: str) -> bool:
        lemma, other_lemma = self.lemma(word), self.lemma(other)
        return bool(lemma and other_lemma and fold(lemma) == fold(other_lemma))

    def are_forms(self, word: str, listed: str) -> bool:
        """Whether both may be forms of one word. The stem helps where a form has two lemmas."""
        if self.is_form_of(word, listed) or self.shares_lemma(word, listed):
            return True
        if not self._stemmer:
            return False
        stem, listed_stem = _unaccented(self.stem(word)), _unaccented(self.stem(listed))
        if self.lemma(word) is None and self.stem(word) != fold(word):
            left_over = _LEFT_BY_STEMMER if len(listed_stem) > _SHORTEST_STEM + 1 else 0
            return stem.startswith(listed_stem) and len(stem) - len(listed_stem) <= left_over
        shared = shared_length(_unaccented(word), _unaccented(listed))
        return stem == listed_stem and max(len(word), len(listed)) - shared <= _LONGEST_ENDING

    def stem(self, listed: str) -> str:
        """What all forms of a word begin with."""
        stem = fold(listed)
        if self._stemmer:
            return self._stemmer(stem)
        for _ in range(2):
            if len(stem) > _SHORTEST_STEM and _is_vowel(stem[-1]):
                stem = stem[:-1]
        return stem

    def possible_stems(self, word: str) -> set[str]:
        """The stems of the words that `word` may be a form of."""
        word = fold(word)
        stems = {self.stem(word)}
        for ending in range(0 if self._stemmer else _LONGEST_ENDING + 1):
            stem = word[: max(0, len(word) - ending)]
            if weighted_length(stem) > max(_SHORTEST_STEM - 1, ending):
                stems.add(stem)
        return stems

    def is_participle(self, word: str) -> bool:
        """True for English tested and testing, in whose place the noun test cannot stand."""
        return self.language == "en" and fold(word).endswith(("ed", "ing"))

    @property
    def has_dictionary(self) -> bool:
        return self._dictionary_code is not None

    def _lemma(self, word: str) -> str | None:
        """The dictionary form, if the dictionary has the word."""
        if (code := self._dictionary_code) is None:
            return None
        import simplemma

        word = word.translate(_VARIANTS) if self.language == "ro" else word
        spellings = (word, word.lower(), word.title()) if word.isupper() else (word,)
        known = (spelling for spelling in spellings if simplemma.is_known(spelling, code))
        return next((simplemma.lemmatize(spelling, code) for spelling in known), None)

    @cached_property
    def _dictionary_code(self) -> str | None:
        # Slow to import, and most text never needs it.
        from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

        code = _LEMMATISER_CODES.get(self.language, self.language)
        return code if code in SUPPORTED_LANGUAGES else None

    @cached_property
    def _stemmer(self) -> Callable[[str], str] | None:
        from Stemmer import Stemmer

        try:  # without its cache, which threads must not share
            stemmer = Stemmer(_STEMMER_CODES.get(self.language, self.language), 0)
        except KeyError:
            return None
        return lambda word: str(stemmer.stemWord(word))


@cache
def inflection_of(language: str) -> Inflection:
    return Inflection(language)


def has_case_of(word: str, listed: str) -> bool:
    """A word that is listed in lower case may have any case, and one with capitals only those."""
    if listed == listed.lower():
        return True
    shared = shared_length(word.lower(), listed.lower())
    return word[:shared] == listed[:shared] and word[0].isupper() == listed[0].isupper()


def _unaccented(word: str) -> str:
    """The folded word without the accents of its Latin, Greek and Cyrillic letters."""
    return "".join(c if c >= "\u0530" else unicodedata.normalize("NFD", c)[0] for c in fold(word))


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


def _is_vowel(character: str) -> bool:
    """Indic scripts write their vowels as marks."""
    return unicodedata.normalize("NFD", character)[0] in _VOWELS or _is_mark(character)
