"""py3langid's naive Bayes model, and profiles for it that are fitted to sample sentences.

A profile is a column of the model's table: the log probability, in one language, of each of the
byte n-grams that the model counts.
"""

import unicodedata
from collections import Counter
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Profile = NDArray[np.float32]

_EM_STEPS = 15
_NEIGHBOURS = 16
_MIN_NGRAMS_PER_LETTER = 0.4  # most scripts have 1 or more


@cache
def stock_model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def model_with(columns: list[tuple[str, Profile]]) -> Any:
    """A model that chooses among named profiles. Those of one name add their probabilities."""
    stock = stock_model()
    return type(stock)(
        np.stack([profile for _, profile in columns]).T,
        np.zeros(len(columns), np.float32),
        [name for name, _ in columns],
        stock.tk_nextmove,
        stock.tk_output,
        norm_probs=True,
        tk_row=stock.tk_row,
    )


@cache
def stock_profiles(label: str) -> list[Profile]:
    """The model's profiles of a language, one for each script. Copies are quicker to read."""
    stock = stock_model()
    return [stock.nb_ptc[:, i].copy() for i, name in enumerate(stock.nb_classes) if name == label]


@lru_cache(maxsize=64)
def fit_profile(sentences: tuple[str, ...], weight: float) -> Profile:
    """The sentences' n-gram frequencies at `weight`, and for the rest the stock languages like it.

    Leaning on those neighbours makes a few dozen sentences enough, and puts the profile on one
    scale with the languages of which we have no text.
    """
    table = stock_model().nb_ptc
    frequencies = np.zeros(len(table), np.float32)
    for counts in map(_count_ngrams, sentences):
        frequencies[list(counts)] += np.log1p(list(counts.values()))  # as the model counts
    frequencies /= max(frequencies.sum(), 1)

    seen = np.flatnonzero(frequencies)
    likelihoods = np.exp(table[seen], dtype=np.float32)
    mixture = np.ones(table.shape[1], np.float32)
    for _ in range(_EM_STEPS if len(seen) else 0):
        mixture *= (frequencies[seen] / (likelihoods @ mixture)) @ likelihoods
    nearest = np.argsort(mixture)[-_NEIGHBOURS:]
    neighbours = np.exp(table[:, nearest], dtype=np.float32) @ mixture[nearest]
    profile: Profile = np.log(weight * frequencies + (1 - weight) * neighbours / neighbours.sum())
    return profile


def is_blind_to(text: str) -> bool:
    """Whether the model has next to no n-grams in the text's script, as for Thaana and N'Ko."""
    return _count_ngrams(text).total() < _MIN_NGRAMS_PER_LETTER * sum(map(str.isalpha, text))


def _count_ngrams(text: str) -> Counter[int]:
    """How often each of the model's n-grams occurs, by its row in the table."""
    from py3langid.langid import visit_counts

    stock = stock_model()
    # Prepared as the model prepares the text that it identifies.
    text = unicodedata.normalize("NFC", text.lower() if text.isupper() else text)
    encoded = text.encode(errors="surrogatepass")
    return visit_counts(stock.tk_nextmove, _row_offsets(), stock.tk_output, encoded) or Counter()


@cache
def _row_offsets() -> list[int]:
    """Where each state of the model's automaton begins in its table of moves."""
    return [row * 256 for row in stock_model().tk_row]
