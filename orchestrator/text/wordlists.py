"""How usual a word or a letter is in a language, by wordfreq's lists for some forty of them."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from orchestrator.languages import closest, primary

_NATIVE_SHARE = 3e-5  # of a language's words have each of its letters; names bring in rarer ones


@cache
def word_frequencies(language: str, size: str = "best") -> Mapping[str, float]:
    """How frequent each case-folded word is. Empty for a language without a list."""
    import wordfreq  # slow to import, and most text never needs it

    code = closest(primary(language), wordfreq.available_languages(size))
    return wordfreq.get_frequency_dict(code, size) if code else {}


def share_of(word: str, language: str) -> float:
    """How much of running text a word makes up. Zero for a rare one, or without a list."""
    return word_frequencies(language, "small").get(word.casefold(), 0)


@cache
def alphabet(language: str) -> frozenset[str]:
    """A language's case-folded letters. Empty if it has no word list."""
    shares = defaultdict[str, float](float)
    for word, frequency in word_frequencies(language, "small").items():
        for character in set(word):
            shares[character] += frequency
    return frozenset(c for c, share in shares.items() if c.isalpha() and share >= _NATIVE_SHARE)
