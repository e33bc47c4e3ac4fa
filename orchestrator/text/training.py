"""Training text as the model will meet it in requests: with stand-ins for protected spans."""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.languages import Direction, Pair
from orchestrator.text.layer import TextLayer
from orchestrator.text.rules import NO_RULES
from orchestrator.text.scripts import weighted_length
from orchestrator.text.segments import visible
from orchestrator.text.standins import letters, masked_pair, put_stand_ins
from orchestrator.vocabulary.alignment import word_links
from orchestrator.vocabulary.vocabulary import Vocabulary

EXAMPLE_EVERY = 25  # pairs
_LEXICON_PAIRS = 10_000
_LINKED_SHARE = 0.4  # of two words' uses, for them to count as a translation
# In Japanese, a change of script is the best sign of a new word.
WORD = re.compile(
    r"[\u3400-\u9fff]+|[\u30a1-\u30ff]+|[^\s!-/:-@\[-`{-~\u2010-\u205e\u3000-\u9fff]+"
)


class SpanReplacer:
    """Puts a stand-in on both sides of a pair for each span that both have as written."""

    def __init__(
        self, vocabulary: Vocabulary, pair: Direction, directions: Sequence[Direction]
    ) -> None:
        self._finders = [
            (direction != pair, TextLayer(vocabulary, direction).finder(NO_RULES))
            for direction in directions
        ]

    def __call__(self, pair: Pair) -> Pair:
        first, second = map(visible, pair)
        for is_reversed, finder in self._finders:
            if is_reversed:
                second, first = masked_pair(second, first, finder)
            else:
                first, second = masked_pair(first, second, finder)
        return first, second


class StandInExamples:
    """Copies of some pairs with stand-ins for a few of their words.

    Most corpora have too few placeholders for a model to learn from them how to carry a stand-in
    to its place. Words that translate each other show that just as well.
    """

    def __init__(self, pairs: Iterable[Pair], seed: int) -> None:
        self._seed = seed
        self._lexicon = _lexicon(itertools.islice(pairs, _LEXICON_PAIRS))

    def mixed_into(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """All `pairs`, and an example after one in every `EXAMPLE_EVERY`."""
        chance = random.Random(self._seed)
        for number, pair in enumerate(pairs, start=1):
            yield pair
            if number % EXAMPLE_EVERY == 0:
                yield self._example(pair, chance)

    def _example(self, pair: Pair, chance: random.Random) -> Pair:
        first, second = map(_lone_words, pair)
        opposite = {self._lexicon.get(word, word): place for word, place in first.items()}
        aligned = [(place, second[word]) for word, place in opposite.items() if word in second]
        if not aligned:
            return f"X1: {pair[0]}", f"X1: {pair[1]}"
        chosen = sorted(
            chance.sample(aligned, min(len(aligned), chance.choice([1, 1, 2, 2, 3, 4])))
        )
        here, there = (
            put_stand_ins(
                text,
                [(*places[side], name) for places, name in zip(chosen, letters(), strict=False)],
            )
            for side, text in enumerate(pair)
        )
        return here, there


def _lone_words(text: str) -> dict[str, tuple[int, int]]:
    """Where each word is that occurs once."""
    found = [(word[0].lower(), word.span()) for word in WORD.finditer(text)]
    counts = Counter(word for word, _ in found)
    return {word: place for word, place in found if counts[word] == 1}


def _lexicon(pairs: Iterable[Pair]) -> dict[str, str]:
    """For the words that have a usual translation, the most frequent one."""
    sentences = [(list(_lone_words(first)), list(_lone_words(second))) for first, second in pairs]
    links = Counter(
        (first[here], second[there])
        for (first, second), positions in zip(sentences, word_links(sentences), strict=True)
        for here, there in positions
    )
    firsts, seconds = (Counter(w for pair in sentences for w in pair[side]) for side in (0, 1))
    return {
        here: there
        for (here, there), count in reversed(links.most_common())
        if count > max(2, _LINKED_SHARE * (firsts[here] + seconds[there]) / 2)
        # A stand-in takes the place of a name or a value, hardly ever that of a short word.
        if min(map(weighted_length, (here, there))) > 2
    }
