"""Training pairs with shown terms, from which a model learns to use and to inflect a term.

No glossary is needed: a word of the source is shown with the dictionary form of the target's word
that it is aligned with (Bergmanis and Pinnis 2021). From that alone a model could learn to ignore
the term, since the source word says as much. So some examples have another source word, and some
a made-up translation that inflects as the real one does.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.languages import Direction, Pair
from orchestrator.text.inflection import fold, inflection_of, shared_length
from orchestrator.text.scripts import weighted_length
from orchestrator.text.training import WORD
from orchestrator.vocabulary.alignment import word_links
from orchestrator.vocabulary.shown_terms import shown

MAX_PAIRS = 30_000  # of a corpus
VARIANTS = 2  # examples from one pair
# With fewer pairs, or fewer different words, a model learns them by heart and not how to copy.
_MIN_PAIRS = 1000
_MIN_WORDS = 500

_TERM_COUNTS = (1, 1, 2, 2, 3)  # in an example
_PHRASE_SHARE = 0.2
_MADE_UP_SHARE = 0.4
_OTHER_SOURCE_SHARE = 0.4  # of the rest
_KEPT_LETTERS = 2  # at the end of a stem, where they decide how it inflects


class _Word(NamedTuple):
    start: int
    end: int
    text: str
    lemma: str

    @property
    def key(self) -> str:
        return self.lemma.lower()

    @property
    def stem_length(self) -> int:
        return shared_length(self.text.lower(), self.key)

    @property
    def ending(self) -> str:
        return self.text[self.stem_length :]


class _Link(NamedTuple):
    source: _Word
    target: _Word


def term_examples(pairs: Sequence[Pair], direction: Direction, seed: int) -> list[Pair]:
    """Up to `VARIANTS` examples from each pair; none if the text is too little to teach terms."""
    target_words = {word.lower() for _, target in pairs for word in WORD.findall(target)}
    if len(pairs) < _MIN_PAIRS or len(target_words) < _MIN_WORDS:
        return []
    sides = (_words_of([pair[n] for pair in pairs], code) for n, code in enumerate(direction))
    links = _aligned(list(zip(*sides, strict=True)))
    maker = _ExampleMaker([link for sentence in links for link in sentence], random.Random(seed))
    linked = [(pair, found) for pair, found in zip(pairs, links, strict=True) if found]
    return [maker.example(pair, found) for _ in range(VARIANTS) for pair, found in linked]


class _ExampleMaker:
    def __init__(self, links: Sequence[_Link], chance: random.Random) -> None:
        self._chance = chance
        self._counts = Counter(link.target.key for link in links)
        self._lemmas = list(self._counts)
        self._sources_by_ending = defaultdict[str, list[str]](list)
        for word in (link.source for link in links):
            self._sources_by_ending[word.ending].append(word.text.lower())

    def example(self, pair: Pair, links: Sequence[_Link]) -> Pair:
        in_source, in_target = [], []
        for phrase in self._phrases(pair, links):
            start, end = phrase[0].source.start, phrase[-1].source.end
            words = sorted(link.target for link in phrase)
            source_words = pair[0][start:end]
            if self._chance.random() < _MADE_UP_SHARE:
                words = [self._made_up(word) for word in words]
            elif self._chance.random() < _OTHER_SOURCE_SHARE:
                source_words = " ".join(self._other(link.source) for link in phrase)
            in_source.append((start, end, shown(source_words, " ".join(w.lemma for w in words))))
            in_target += [(word.start, word.end, word.text) for word in words]
        return _replaced(pair[0], in_source), _replaced(pair[1], in_target)

    def _phrases(self, pair: Pair, links: Sequence[_Link]) -> Iterator[list[_Link]]:
        """A few words, and now and then two neighbours. Rare words are likelier, as terms are."""
        free = sorted(links)
        for _ in range(self._chance.choice(_TERM_COUNTS)):
            if not free:
                return
            weights = [self._counts[link.target.key] ** -0.5 for link in free]
            [place] = self._chance.choices(range(len(free)), weights)
            two = free[max(0, place - 1) : place + 1]
            is_phrase = self._chance.random() < _PHRASE_SHARE and _are_neighbours(pair, two)
            phrase = two if is_phrase else [free[place]]
            free = [link for link in free if link not in phrase]
            yield phrase

    def _made_up(self, word: _Word) -> _Word:
        """The word with the start of another in place of its own, in the text and in the lemma."""
        if (cut := word.stem_length - _KEPT_LETTERS) < 1:
            return word
        start = self._chance.choice(self._lemmas)[: self._chance.randint(2, 6)]
        text, lemma = (_cased(start, like=form) + form[cut:] for form in (word.text, word.lemma))
        return word._replace(text=text, lemma=lemma)

    def _other(self, word: _Word) -> str:
        """Another word with the same ending, which still tells the model its number or tense."""
        return _cased(self._chance.choice(self._sources_by_ending[word.ending]), like=word.text)


def _words_of(sentences: Sequence[str], language: str) -> list[list[_Word]]:
    found = [list(WORD.finditer(sentence)) for sentence in sentences]
    lemmas = _lemmas(Counter(match[0] for matches in found for match in matches), language)
    return [[_Word(*m.span(), m[0], lemmas[m[0]]) for m in matches] for matches in found]


def _lemmas(counts: Counter[str], language: str) -> dict[str, str]:
    """Each word's dictionary form. Without a dictionary, its most frequent form serves as one."""
    inflection = inflection_of(language)
    if inflection.has_dictionary:
        return {word: inflection.lemma(word) or word for word in counts}
    by_stem = {inflection.stem(word): word for word, _ in reversed(counts.most_common())}

    def forms(word: str) -> list[str]:
        return [by_stem[stem] for stem in sorted(inflection.possible_stems(word) & by_stem.keys())]

    return {word: max([word, *forms(word)], key=counts.__getitem__) for word in counts}


def _aligned(sentences: Sequence[tuple[list[_Word], list[_Word]]]) -> list[list[_Link]]:
    """In each pair, the words that translate each other and could be terms."""
    keys = [([w.key for w in source], [w.key for w in target]) for source, target in sentences]
    aligned = []
    for (source, target), positions in zip(sentences, word_links(keys), strict=True):
        links = (_Link(source[here], target[there]) for here, there in positions)
        aligned.append([link for link in links if all(map(_may_be_a_term, link))])
    return aligned


def _may_be_a_term(word: _Word) -> bool:
    """Not a short word, a number or a stand-in."""
    return weighted_length(fold(word.lemma)) > 2 and not re.search(r"\d", word.text)


def _are_neighbours(pair: Pair, links: Sequence[_Link]) -> bool:
    """Whether two links' words have only a space between them, on both sides."""
    sides = map(sorted, zip(*links, strict=True))
    return len(links) == 2 and all(
        text[first.end : second.start] == " "
        for text, (first, second) in zip(pair, sides, strict=True)
    )


def _cased(text: str, like: str) -> str:
    return text.capitalize() if like[0].isupper() else text


def _replaced(text: str, replacements: Sequence[tuple[int, int, str]]) -> str:
    for start, end, new in sorted(replacements, reverse=True):
        text = text[:start] + new + text[end:]
    return text
