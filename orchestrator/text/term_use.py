"""Whether a translation has a glossary's term, in any form."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.languages import primary
from orchestrator.text.inflection import fold, has_case_of, inflection_of
from orchestrator.text.scripts import is_in_word, is_word_boundary
from orchestrator.text.terms import tokens_of
from orchestrator.text.wordlists import share_of

Place = tuple[int, int]

_COMPOUNDING = {"af", "da", "de", "et", "fi", "hu", "is", "lb", "nb", "nl", "nn", "no", "sv"}
_SEPARATES_VERBS = {"af", "de", "hu", "nl"}
_SHORTEST_PART = 3  # of a compound
_LONGEST_PARTICLE = 6
_WORDS_BETWEEN = 2  # of another phrase, among a term's own
# Shares of running text. Articles, pronouns and prepositions have more, and `time` is in between.
_FUNCTION_WORD_SHARE, _COMMONEST_NOUN_SHARE = 0.001, 0.0022
_PRONOUN_SHARE = 0.0003  # which the rarer pronouns reach too
_JOINS_WORDS = " \xa0-‑'’()/"
_JAPANESE_ENDING = re.compile("(?<=[\u30a0-\u9fff]{2})[ぁ-ゟ]{1,4}$")


class _Word(NamedTuple):
    place: Place
    text: str


class WantedTerm(NamedTuple):
    """One translation of a term, as it is looked for in the `language`."""

    text: str
    language: str
    keeps_case: bool  # as a name does
    may_compound: bool  # true where the source term has a neighbour to be joined with

    def places_in(self, output: str) -> list[Place]:
        """Where its words are in `output`; nowhere if one is missing."""
        literal = re.escape(_JAPANESE_ENDING.sub("", self.text))
        for match in re.finditer(literal, output, 0 if self.keeps_case else re.IGNORECASE):
            if all(is_word_boundary(output, end) for end in match.span()):
                return [match.span()]
        if not all(is_in_word(c) or c in _JOINS_WORDS for c in self.text):  # C++ is not C
            return []
        return self._inflected([word.text for word in _words(self.text)], _words(output))

    def _inflected(self, listed: Sequence[str], words: Sequence[_Word]) -> list[Place]:
        """Its main words must be near each other. One such as `sich` may be anywhere."""
        in_phrase = len(listed) > 1
        found = [self._forms_of(word, words, in_phrase) for word in listed]
        missing = [word for word, numbers in zip(listed, found, strict=True) if not numbers]
        if not listed or (missing and not self._may_lack(missing, listed)):
            return []
        listed, found = [word for word in listed if word not in missing], list(filter(None, found))
        is_main = [
            not in_phrase or share_of(word, self.language) < _FUNCTION_WORD_SHARE for word in listed
        ]
        for first in sorted(itertools.chain(*found)):
            window = range(first, first + len(listed) + len(missing) + _WORDS_BETWEEN)
            chosen = [
                next((n for n in numbers if n in window), None if must_be_near else numbers[0])
                for numbers, must_be_near in zip(found, is_main, strict=True)
            ]
            if None not in chosen:
                used = zip((words[n] for n in chosen if n is not None), listed, strict=True)
                return [self._place_taken(*pair) for pair in used]
        return []

    def _may_lack(self, missing: Sequence[str], listed: Sequence[str]) -> bool:
        """A longer phrase may inflect by one common word, as `wasch deine Hände` does by `Ihre`."""
        is_common = share_of(missing[0], self.language) >= _PRONOUN_SHARE
        return len(missing) == 1 and len(listed) > 2 and is_common

    def _place_taken(self, word: _Word, listed: str) -> Place:
        """A compound takes no room, since it may hold a second term."""
        start, end = word.place
        return (start, start if self._is_compound(word.text, listed) else end)

    def _forms_of(self, listed: str, words: Sequence[_Word], in_phrase: bool) -> list[int]:
        """The numbers of the words that are forms of `listed`."""
        inflection, language = inflection_of(self.language), primary(self.language)
        compounds = in_phrase or self.may_compound
        verbs = self._without_particles(listed, words) if language in _SEPARATES_VERBS else []

        def is_form(word: str) -> bool:
            if self.keeps_case and not has_case_of(word, listed):
                return False
            if any(inflection.are_forms(word, form) for form in (listed, *verbs)):
                return True
            return compounds and self._is_compound(word, listed)

        return [number for number, word in enumerate(words) if is_form(word.text)]

    def _without_particles(self, verb: str, words: Sequence[_Word]) -> list[str]:
        """`breiten` for `ausbreiten`, if the sentence has `aus`."""
        present = {word.text for word in words}
        cuts = range(2, min(_LONGEST_PARTICLE, len(verb) - _SHORTEST_PART) + 1)
        return [verb[cut:] for cut in cuts if verb.islower() and verb[:cut] in present]

    def _is_compound(self, word: str, listed: str) -> bool:
        """Whether `listed` is a part of `word`, and has more than an affix beside it."""
        is_too_short = min(len(listed) - 1, len(word) - len(listed)) < _SHORTEST_PART
        if is_too_short or primary(self.language) not in _COMPOUNDING:
            return False
        inflection = inflection_of(self.language)
        ends = (word[cut:] for cut in range(_SHORTEST_PART, len(word) - len(listed) + 1))
        lengths = range(len(listed) - 1, min(len(listed) + 4, len(word) - _SHORTEST_PART + 1))
        starts = (inflection.lemma(word[:length]) for length in lengths)  # the Viren of Virenschutz
        return (
            fold(word).startswith(fold(listed))
            or fold(listed) in fold(word)[_SHORTEST_PART:]
            or any(inflection.is_form_of(end, listed) for end in ends)
            or fold(listed) in map(fold, filter(None, starts))
        )


def has_neighbour(text: str, start: int, end: int, language: str) -> bool:
    """Whether `text[start:end]` is part of a longer noun phrase, as in flu test or test of flu."""
    before = text[:start].removesuffix(" ").rpartition(" ")[2]
    after = text[end:].removeprefix(" ").partition(" ")[0].rstrip(".,;:!?")
    return any(
        word == "of" or (word[-1:].isalnum() and share_of(word, language) < most)
        for word, most in ((before, _FUNCTION_WORD_SHARE), (after, _COMMONEST_NOUN_SHARE))
    )


def _words(text: str) -> list[_Word]:
    tokens = tokens_of(text)
    places = itertools.pairwise([0, *itertools.accumulate(map(len, tokens))])
    return [_Word(*word) for word in zip(places, tokens, strict=True) if is_in_word(word[1][0])]
