"""The letters of a known language that its training text has and its tokenizer lacks.

Only the language's own letters get rows. The ø of a name or two would hardly be trained, and with
a row such a name would no longer go around the model behind a stand-in.
"""

import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from orchestrator.corpora.corpus import Corpus
from orchestrator.formats.lines import normalize
from orchestrator.text.wordlists import alphabet
from orchestrator.vocabulary.tokenizer import Tokenizer
from orchestrator.vocabulary.vocabulary import Language, MissingLetters, Vocabulary

# A letter that no word list gives the language is its own all the same if it is this frequent.
_MIN_LINES = 10
_MIN_SHARE = 1 / 2000  # of the lines
_MIN_WORDS = 4  # different ones


def missing_letters(vocabulary: Vocabulary, corpora: Sequence[Corpus]) -> MissingLetters:
    """The letters that should get rows before `vocabulary` is trained on `corpora`."""
    counters = dict[tuple[str, Tokenizer], _LetterCounter]()
    for corpus in corpora:
        sides = [
            (corpus.spec.pair.index(key[0]), counters.setdefault(key, _LetterCounter(*key)))
            for key in dict.fromkeys(_tokenizers_with_gaps(vocabulary, corpus))
        ]
        for pair in corpus.training_pairs() if sides else ():
            for column, counter in sides:
                counter.add(pair[column], opposite=pair[1 - column])
    missing = dict[str, dict[str, list[str]]]()
    for (code, tokenizer), counter in counters.items():
        if letters := counter.own_letters():
            missing.setdefault(code, {})[tokenizer.name] = letters
    return missing


def _tokenizers_with_gaps(
    vocabulary: Vocabulary, corpus: Corpus
) -> Iterator[tuple[str, Tokenizer]]:
    """Each known language of the corpus with its tokenizer, unless that can spell any text."""
    for source, target in corpus.spec.used_directions:
        read, written = (vocabulary.languages.get(code, Language()) for code in (source, target))
        reader, writer = read.reader, written.writer
        if not vocabulary.framing.split:  # `Vocabulary.grow` gives a language's other side the same
            reader, writer = reader or read.writer, writer or written.reader
        for code, tokenizer in ((source, reader), (target, writer)):
            if tokenizer and not (tokenizer.spells_bytes or vocabulary.is_any_language(tokenizer)):
                yield code, tokenizer


class _LetterCounter:
    """Counts, in one language's text, the letters that a tokenizer lacks in either case."""

    def __init__(self, language: str, tokenizer: Tokenizer) -> None:
        self._language, self._tokenizer = language, tokenizer
        self._is_counted = cache(self._lacks_a_case_of)
        self._all_lines = 0
        self._found = set[str]()
        self._lines = Counter[str]()  # by letter in lower case, as are the words
        self._words = defaultdict[str, set[str]](set)

    def add(self, line: str, opposite: str) -> None:
        """Count a line, less the words that are `opposite` too: stand-ins carry such names over."""
        self._all_lines += 1
        line = normalize(line)
        if not (counted := set(filter(self._is_counted, set(line)))):
            return
        words = _words(line) - _words(normalize(opposite))
        found = [(letter, word) for word in words for letter in counted.intersection(word)]
        self._found.update(letter for letter, _ in found)
        self._lines.update({_small(letter) for letter, _ in found})
        for letter, word in found:
            if len(examples := self._words[_small(letter)]) < _MIN_WORDS:
                examples.add(word.lower())

    def own_letters(self) -> list[str]:
        """The letters that the tokenizer lacks, if frequent or in the language's alphabet."""
        return sorted(filter(self._is_own, filter(self._tokenizer.lacks, self._found)))

    def _is_own(self, letter: str) -> bool:
        small = _small(letter)
        is_frequent = self._lines[small] >= max(_MIN_LINES, _MIN_SHARE * self._all_lines)
        if is_frequent and len(self._words[small]) >= _MIN_WORDS:
            return True
        return letter.casefold()[0] in alphabet(self._language)

    def _lacks_a_case_of(self, character: str) -> bool:
        cases = {character, character.upper()[0]}
        return _is_letter(character) and any(map(self._tokenizer.lacks, cases))


def _small(letter: str) -> str:
    return letter.lower()[0]


def _is_letter(character: str) -> bool:
    """True for letters, and for marks, with which Indic scripts write their vowels."""
    is_selector = "\ufe00" <= character <= "\ufe0f"  # the mark that makes a symbol an emoji
    return unicodedata.category(character).startswith(("L", "Mn", "Mc")) and not is_selector


def _words(text: str) -> set[str]:
    return {"".join(run) for is_word, run in itertools.groupby(text, _is_letter) if is_word}
