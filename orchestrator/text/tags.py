"""Pairs of tags inside a sentence, and the words that they belong around."""

import difflib
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from orchestrator.text.scripts import has_words, is_in_word, is_word_boundary
from orchestrator.text.sentinels import CLOSING, OPENING
from orchestrator.text.spans import Span

_WEBLATE = "[X"  # as in [X6X], which does not say whether it opens or closes
_HYPHENS = "-‑–"
_FINAL_MARKS = ".:!?。：！？؟। \xa0\u202f"  # with the spaces that French puts before some
_WORD = re.compile(r"\w+")
_MAX_INFLECTED_WORDS = 4
_MIN_LIKENESS = 0.8
_MIN_WORD_LIKENESS = 0.6  # of a phrase's first and last word


class Enclosure(NamedTuple):
    """Words with opening tags before them and closing tags after, and no tag among them."""

    opening: str
    closing: str
    start: int  # of the words
    end: int

    @property
    def tag_places(self) -> list[tuple[int, int]]:
        return [
            (self.start - len(self.opening), self.start),
            (self.end, self.end + len(self.closing)),
        ]

    def is_in_word(self, text: str) -> bool:
        """Whether the tags alone keep the words from their neighbours, as in 10<sup>6</sup>."""
        beside = (text[start - 1 : start] + text[end : end + 1] for start, end in self.tag_places)
        return not all(is_word_boundary(pair, 1) for pair in beside)


def is_tag(span: Span) -> bool:
    first = span.written[0]
    is_hidden = ord(first) in OPENING or ord(first) in CLOSING
    return span.is_ordered and (is_hidden or span.written.startswith(("<", _WEBLATE)))


def enclosures(text: str, spans: Sequence[Span]) -> list[Enclosure]:
    tags, found, free = list(filter(is_tag, spans)), [], 0
    for inner, (left, right) in enumerate(itertools.pairwise(tags)):
        words = text[left.end : right.start]
        if inner < free or not (has_words(words) and _opens(text, left) and _closes(text, right)):
            continue
        first, last = inner, inner + 1
        while free < first and last + 1 < len(tags):  # outwards, as in <a><b>words</b></a>
            before, after = tags[first - 1], tags[last + 1]
            touch = (before.end, after.start) == (tags[first].start, tags[last].end)
            if not (touch and _opens(text, before) and _closes(text, after)):
                break
            first, last = first - 1, last + 1
        opening, closing = text[tags[first].start : left.end], text[right.start : tags[last].end]
        found.append(Enclosure(opening, closing, left.end, right.start))
        free = last + 1
    return found


def enclosed_words(output: str, pairs: Sequence[Enclosure]) -> list[str]:
    """What each pair of tags has between them in a translation that keeps their order."""
    found, rest = [], output
    for pair in pairs:
        words, closing, rest = rest.partition(pair.opening)[2].partition(pair.closing)
        found.append(words.strip() if closing else "")
    return found


def without_added_hyphens(output: str, text: str, spans: Sequence[Span]) -> str:
    """A model joins a stand-in to a word as if it were a name, which leaves `<a>-Leitfaden`."""
    for tag in filter(is_tag, spans):
        for hyphen in _HYPHENS:
            joined = [tag.written + hyphen] * _opens(text, tag)
            joined += [hyphen + tag.written] * _closes(text, tag)
            for wrong in (wrong for wrong in joined if wrong not in text):
                output = output.replace(wrong, tag.written)
    return output


def place_of_all(pair: Enclosure, text: str, translation: str) -> tuple[int, int] | None:
    """Where tags go that enclose all of a sentence, or all but its final punctuation."""
    (start, _), (_, end) = pair.tag_places
    if start > 0 or text[end:].strip(_FINAL_MARKS):
        return None
    return 0, len(translation.rstrip(_FINAL_MARKS) if text[end:] else translation)


def place_of(phrases: Iterable[str], sentence: str) -> tuple[int, int] | None:
    """Where a sentence has one of the phrases just once, as it is or with other endings."""
    for phrase in filter(has_words, phrases):
        places = [match.span() for match in re.finditer(re.escape(phrase), sentence, re.IGNORECASE)]
        whole = [p for p in places if all(is_word_boundary(sentence, end) for end in p)]
        if len(found := whole or _most_alike(phrase, sentence)) == 1:
            return found[0]
    return None


def _most_alike(phrase: str, sentence: str) -> list[tuple[int, int]]:
    """The stretches most like the phrase. One may have a word more, between its first and last."""
    wanted, words = _WORD.findall(phrase), list(_WORD.finditer(sentence))
    if not 0 < len(wanted) <= _MAX_INFLECTED_WORDS:
        return []
    lengths = (len(wanted), len(wanted) + 1) if len(wanted) > 1 else (1,)
    places = [
        (first.start(), last.end())
        for length in lengths
        for first, last in zip(words, words[length - 1 :], strict=False)
        if min(_likeness(wanted[0], first[0]), _likeness(wanted[-1], last[0])) >= _MIN_WORD_LIKENESS
    ]
    likeness = {
        place: _likeness(phrase, text)
        for place in places
        if "\n" not in (text := sentence[slice(*place)])
        and all(is_word_boundary(sentence, end) for end in place)
    }
    best = max([_MIN_LIKENESS, *likeness.values()])
    return [place for place, ratio in likeness.items() if ratio == best]


def _likeness(text: str, other: str) -> float:
    return difflib.SequenceMatcher(None, text.lower(), other.lower()).ratio()


def _opens(text: str, tag: Span) -> bool:
    if tag.written.startswith(_WEBLATE):
        after = text[tag.end : tag.end + 1]
        ends_a_word = tag.start > 0 and is_in_word(text[tag.start - 1])
        return not ends_a_word and after not in " .,;:!?)"
    is_markup = tag.written[0] == "<" and "/" not in (tag.written[1], tag.written[-2])
    return is_markup or ord(tag.written[0]) in OPENING


def _closes(text: str, tag: Span) -> bool:
    if tag.written.startswith(_WEBLATE):
        return text[tag.start - 1 : tag.start] not in " ("
    return tag.written.startswith("</") or ord(tag.written[0]) in CLOSING
