"""Filling in the letters for which a model has no token, and writes <unk>."""

import re
from functools import cached_property

from orchestrator.languages import primary
from orchestrator.text.capitals import lower, upper
from orchestrator.text.scripts import has_words
from orchestrator.text.wordlists import alphabet, word_frequencies
from orchestrator.vocabulary.tokenizer import UNKNOWN, Tokenizer

_WORD_WITH_GAP = re.compile(rf"(?<![\w{UNKNOWN}])\w*{UNKNOWN}[\w{UNKNOWN}]*")
_WORD = re.compile(rf"[\w{UNKNOWN}]+")
_CLEAR_LEAD = 5  # times as frequent as the next spelling
_COMMA_BELOW = str.maketrans("şţ", "șț")


class Speller:
    """Fills the gaps that <unk> leaves, as for Ä in t5-small. One that no word fills stays."""

    def __init__(self, writer: Tokenizer, language: str) -> None:
        self._writer, self._language = writer, language

    def fill(self, output: str, source: str) -> tuple[str, list[str]]:
        """The output with each gap filled that can be, and the words that are in doubt."""
        doubts = []
        if not self._writer.letters.keys().isdisjoint(output):
            output = _WORD.sub(lambda word: self._respelled(word[0], source), output)

        def spelled(gap: re.Match[str]) -> str:
            word = gap[0]
            copied = re.search(rf"(?<!\w){word.replace(UNKNOWN, '[^ -~]')}(?!\w)", source)
            if copied and word.strip(UNKNOWN):
                return copied[0]
            best, is_sure = self._guess(word, starts_sentence=not has_words(output[: gap.start()]))
            if not is_sure:
                doubts.append(best)
            return best

        return (_WORD_WITH_GAP.sub(spelled, output) if UNKNOWN in output else output), doubts

    def _respelled(self, word: str, source: str) -> str:
        """A common word in place of an unknown one that differs from it in one added letter.

        Added letters start as <unk>, so in words unlike its training text a model may mix them up.
        """
        places = [place for place, letter in enumerate(word) if letter in self._writer.letters]
        frequencies = word_frequencies(self._language)
        if not places or word in source or _as_listed(word, self._language) in frequencies:
            return word
        spellings = (
            word[:place] + letter + word[place + 1 :]
            for place in places
            for letter in self._lacking
            if letter.isupper() == word[place].isupper()
        )
        # `max` takes the first of equals, so the word stays unless another spelling is common.
        common = word_frequencies(self._language, "small")
        return max([word, *spellings], key=lambda w: common.get(_as_listed(w, self._language), 0))

    def _guess(self, word: str, starts_sentence: bool) -> tuple[str, bool]:
        """The most frequent word that fits. A compound is judged by the longest known start."""
        before, _, after = word.partition(UNKNOWN)
        if UNKNOWN in after:
            return word, False
        wants_capital = word.isupper() or (starts_sentence and not before)
        lacking = [c for c in self._lacking if c.islower() or not before or word.isupper()]
        lacking.sort(key=lambda letter: letter.isupper() != wants_capital)
        letters = {lower(letter, self._language): letter for letter in reversed(lacking)}
        frequencies = word_frequencies(self._language)
        for end in range(len(after), min(len(after), 1) - 1, -1):
            ranked = sorted(
                (frequencies.get(f"{before}{small}{after[:end]}".casefold(), 0), letter)
                for small, letter in letters.items()
            )
            if ranked and ranked[-1][0]:
                (most, letter), others = ranked[-1], ranked[:-1]
                is_clear = all(most >= _CLEAR_LEAD * frequency for frequency, _ in others)
                return before + letter + after, is_clear and end >= min(len(after), 3)
        return word, False

    @cached_property
    def _lacking(self) -> list[str]:
        """The letters that <unk> can stand for. That includes those which were added since."""
        letters = {form for c in alphabet(self._language) for form in (c, upper(c, self._language))}
        return sorted(c for c in letters if len(c) == 1 and not self._writer.had_from_start(c))


def _as_listed(word: str, language: str) -> str:
    """A word as wordfreq spells it: case-folded, and in Romanian with a comma for a cedilla."""
    word = lower(word, language).casefold()
    return word.translate(_COMMA_BELOW) if primary(language) == "ro" else word
