"""Finds the pairs whose sides do not translate each other, or that are in another language.

Each block of a corpus is judged by what its own pairs teach, so no model or dictionary is needed.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.corpora.cleaning import PairVerdict
from orchestrator.corpora.identification import NO_LANGUAGE, Detector, is_known
from orchestrator.languages import Direction, Pair
from orchestrator.vocabulary.alignment import MAX_CELLS, Alignment, Side, sums

MIN_PAIRS = 1000  # fewer teach too little of which word is which

# Words. Chinese and Japanese have no spaces: there a Han character, or a little kana, is one.
_WORD = re.compile(
    r"[\u3400-\u9fff]|[\u3041-\u309f]{1,2}|[\u30a1-\u30ff]+|[^\s!-/:-@\[-`{-~«»\u2010-\u205e\u3000-\u9fff]+"
)
_MOST_WORDS = 64  # of a side; the start of a paragraph tells enough, and bounds a block's memory
_STEM_LETTERS = 5  # words that start alike count as one

# Scores are log odds that a pair is a translation, and not two sentences drawn at random.
_UNLINKED_SHARE = 0.15  # of a translation's words
_PRIOR_LINKS = 2  # of a word, as if to words at random, so that a rare word says little
_WORD_BIAS = 0.15  # of what a word usually adds; some is met by chance in any long sentences
_MOST_FROM_LENGTH = 4
_DOUBTFUL = -2
_TELLING = 4  # a quarter of a block must score this, or its words show too little
_FREE_SHARE = 0.04  # of a clean text may be doubtful, as free translations and idioms are
_LEAST_NOISE = 1e-5  # so that a text which seems clean loses only what is far beyond doubt
_LOSS_ODDS = 1.5  # log: a bad pair in training costs more than a good one left out

_FOREIGN_ODDS = 2  # on top of the detector's own odds for the expected language
_SAMPLED_LINES = 300
_LEAST_FOREIGN = 0.01  # of the sampled lines, for all of them to be identified
_TELLING_WORDS = 3  # fewer cannot show a language
_COPIED_WORDS = 5  # identical sides of fewer words may be a name


class Finding(NamedTuple):
    """A pair that looks wrong. Its verdict is `KEPT` if it is only doubtful."""

    place: int  # among the pairs
    verdict: PairVerdict


def find_noise(pairs: Iterable[Pair], languages: Direction) -> Iterator[Finding]:
    """In the order of `pairs`, which must have no repeats."""
    first = 0
    for block in _blocks(pairs):
        if len(block) >= MIN_PAIRS:
            yield from (f._replace(place=first + f.place) for f in _findings(block, languages))
        first += len(block)


def _blocks(pairs: Iterable[Pair]) -> Iterator[tuple[Pair, ...]]:
    """As large as can be aligned at once. A short rest joins the block before it."""
    block: list[Pair] = []
    cells, full = 0, None
    for pair in pairs:
        block.append(pair)
        cells += len(_stems(pair[0])) * len(_stems(pair[1]))
        if full is None and cells >= MAX_CELLS and len(block) >= MIN_PAIRS:
            full = len(block)
        if full and len(block) == full + MIN_PAIRS:
            yield tuple(block[:full])
            block, cells, full = block[full:], 0, None
    yield tuple(block)


@lru_cache(maxsize=2)  # `add` reads its text three times
def _findings(pairs: tuple[Pair, ...], languages: Direction) -> list[Finding]:
    is_foreign = _is_foreign(pairs, languages.source, 0) | _is_foreign(pairs, languages.target, 1)
    found = dict.fromkeys(np.flatnonzero(is_foreign).tolist(), PairVerdict.WRONG_LANGUAGE)
    others = np.flatnonzero(~is_foreign).tolist()
    scores = translation_scores([pairs[index] for index in others])
    if np.quantile(scores, 0.75) >= _TELLING and np.median(scores) > 0:
        # The more pairs are plainly wrong, the likelier an unclear one is.
        noise = max(_LEAST_NOISE, float(np.mean(scores < _DOUBTFUL)) - _FREE_SHARE)
        limit = min(0, math.log(noise / (1 - noise)) + _LOSS_ODDS)
        for place in np.flatnonzero(scores < max(limit, _DOUBTFUL)):
            found[others[place]] = (
                PairVerdict.MISALIGNED if scores[place] < limit else PairVerdict.KEPT
            )
    return [Finding(*item) for item in sorted(found.items())]


def translation_scores(pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """For each pair, the log odds that its sides translate each other, by the other pairs."""
    alignment = Alignment(*(Side.of_words(_stems(pair[side]) for pair in pairs) for side in (0, 1)))
    return (_word_odds(alignment, 0) + _word_odds(alignment, 1)) / 2 + _length_odds(pairs)


def _stems(text: str) -> list[str]:
    return [word[:_STEM_LETTERS] for word in _WORD.findall(text.casefold())[:_MOST_WORDS]]


def _word_odds(alignment: Alignment, side: int) -> NDArray[np.float32]:
    """How much likelier the words of one side are beside the other's than anywhere."""
    words, given = alignment.sides[side], alignment.sides[1 - side]
    places, links = alignment.places[side], np.sqrt(alignment.links)

    def elsewhere(keys: NDArray[np.integer]) -> NDArray[np.float32]:
        """For each cell, the links of its key in other pairs. A pair cannot vouch for itself."""
        _, own = np.unique(alignment.pair.astype(np.int64) << 32 | keys, return_inverse=True)
        return np.asarray(sums(keys, links)[keys] - sums(own, links)[own]).clip(min=0)

    counts = np.bincount(words.ids)[words.ids]
    usual = (counts - 0.5) / len(words.ids)
    together, total = elsewhere(alignment.entry), elsewhere(given.ids[alignment.places[1 - side]])
    lifts = (together / usual[places] + _PRIOR_LINKS) / (total + _PRIOR_LINKS)
    lift = sums(places, lifts * alignment.prior, len(usual)) / sums(
        places, alignment.prior, len(usual)
    )
    odds = np.log(_UNLINKED_SHARE + (1 - _UNLINKED_SHARE) * lift)
    odds -= _WORD_BIAS * max(0, odds.sum() / max(1, len(odds)))
    pair_of_word = np.repeat(np.arange(len(words.lengths)), words.lengths)
    return sums(pair_of_word, odds * (counts > 1), len(words.lengths))


def _length_odds(pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """From the ratio of a pair's lengths, with Laplace laws for translations and for strangers."""
    first, second = np.log(np.array([list(map(len, pair)) for pair in pairs]) + 5).T
    offsets, strangers = (
        abs(ratios - np.median(ratios))
        for ratios in (first - second, first - np.roll(second, len(pairs) // 2))
    )
    narrow, wide = (np.median(spread) / math.log(2) + 0.02 for spread in (offsets, strangers))
    odds: NDArray[np.float64] = math.log(wide / narrow) - offsets * (1 / narrow - 1 / wide)
    return odds.clip(-_MOST_FROM_LENGTH, _MOST_FROM_LENGTH)


def _is_foreign(pairs: Sequence[Pair], code: str, side: int) -> NDArray[np.bool_]:
    """Nothing is, if most is: the side is then mislabelled, or in a variety that is not known."""
    if not is_known(code):
        return np.zeros(len(pairs), bool)
    detector = Detector([code])

    def is_foreign(pair: Pair) -> bool:
        if len(_WORD.findall(text := _own_words(pair, side))) < _TELLING_WORDS:
            return False
        odds = detector.probabilities(text)
        best = next(iter(odds))
        return best != NO_LANGUAGE and odds[best] > _FOREIGN_ODDS * odds[code]

    share = np.mean([is_foreign(pair) for pair in pairs[:: len(pairs) // _SAMPLED_LINES + 1]])
    is_mixed = _LEAST_FOREIGN <= share < 0.5
    return np.array([is_mixed and is_foreign(pair) for pair in pairs])


def _own_words(pair: Pair, side: int) -> str:
    """A side without the names and placeholders that both have, unless it is a copied sentence."""
    words, shared = pair[side].split(), set(_WORD.findall(pair[1 - side]))
    if pair[0] == pair[1] and len(words) >= _COPIED_WORDS:
        return pair[side]
    return " ".join(word for word in words if shared.isdisjoint(_WORD.findall(word)))
