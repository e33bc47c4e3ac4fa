"""Finds the words that post-editors replace with another wherever the model writes them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

_MIN_EDITS = 5  # that replace the word in the same way
_MAX_KEPT = 0.1  # how often the post-edits may still have it, for each time that the model wrote it
_MIN_AGREEMENT = 0.6


def renamed_words(outputs: Iterable[str], post_edits: Iterable[str]) -> dict[str, str]:
    """Each word that editors replace, with its replacement, in lower case. Forms count apart."""
    written, kept, added = Counter[str](), Counter[str](), Counter[str]()
    replacements = defaultdict[str, Counter[str]](Counter)
    for before, after in zip(map(_words, outputs), map(_words, post_edits), strict=True):
        written.update(before)
        kept.update(after)
        added.update(after - before)
        for word in before - after:
            replacements[word].update(sorted(after - before))
    return {
        old: new
        for old, candidates in sorted(replacements.items())
        if kept[old] <= _MAX_KEPT * written[old]
        for new, count in candidates.most_common(1)
        # Comparing with `added` rules out an article that editors add all over the text.
        if count >= max(_MIN_EDITS, _MIN_AGREEMENT * max(written[old], added[new]))
    }


def has_any(text: str, words: Collection[str]) -> bool:
    return not _words(text).isdisjoint(words)


def _words(text: str) -> set[str]:
    """A text's words in lower case. `\\w+` would end one at each vowel sign of an Indic script."""
    return set(re.findall(r"[^\s!-/:-@\[-`{-~«»\u0964\u2010-\u205e]+", text.lower()))
