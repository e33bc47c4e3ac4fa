"""Where one sentence ends and the next begins.

sentencex proposes places to cut, and rules move or drop them, so no character can be lost or
changed. It never cuts inside quotes or brackets, so it is shown the line without them.
"""

import itertools
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Collection, Iterator

import sentencex

from orchestrator.text.abbreviations import is_abbreviation
from orchestrator.text.quotations import MARK, Enclosure, enclosures
from orchestrator.text.thai import cuts_at_spaces

_SHORT_QUOTATION = 60  # columns, of which a Chinese character takes two
_WINDOW, _CONTEXT = 2000, 200  # characters

_SENTINEL = "[\U000f0000-\U0010ffff]"  # for a URL, a placeholder or code
# What sentencex is shown instead of the characters that it gets wrong, one for one.
_DISGUISES = (
    (re.compile(r"[^\S ]|[\ud800-\udfff]"), " "),  # it panics on a no-break space before a stop
    (re.compile(rf"[.!?](?={MARK.pattern}\.)"), " "),  # the first of two ends, as in "Help!".
    (MARK, " "),
    (re.compile(_SENTINEL), "Ẋ"),  # a capital that it does not take for an initial
    (re.compile("[។៕](?<!។ល។)(?!ល។)|[།༎](?= )"), "।"),  # Khmer and Tibetan full stops
)
_CLOSING_MARKUP = re.compile(rf"(?:[*_]|{_SENTINEL}){{1,8}}(?=\s|$)")
_INSIDE_A_NAME = re.compile(rf"[.?!](?:[!-~]|{_SENTINEL})")  # as in java.util.List, or a URL
_FULL_STOP = re.compile(rf"(?<!{_SENTINEL})\.")  # a sentinel is no abbreviation
_GOES_ON = re.compile(r"[ぁ-ゟ]|\s*[,;:.!?，、。،]")  # after a closing mark; kana as in 「…」と
_NEXT_LETTER = re.compile(r"[\s–—-]{0,8}(\w)")
_WORD = re.compile(rf"\w|{_SENTINEL}")


def split_sentences(line: str, language: str) -> list[str]:
    """Cut a line into sentences that add up to it. A space between two goes with the second."""
    cuts = [0, *_cuts_at_punctuation(line, language), len(line)]
    if language in ("th", "lo"):
        spans = list(itertools.pairwise(cuts))
        cuts = sorted(cuts + [cut for span in spans for cut in cuts_at_spaces(line, *span)])
    return [line[start:stop] for start, stop in itertools.pairwise(cuts)]


def _cuts_at_punctuation(line: str, language: str) -> list[int]:
    plain = line
    for pattern, disguise in _DISGUISES:
        plain = pattern.sub(disguise, plain)
    proposed = list(_proposed_cuts(plain, language))
    if not proposed:
        return []
    enclosed = {enclosure.closing: enclosure for enclosure in enclosures(line)}
    cuts, last = [0], len(line.rstrip())
    for stop in proposed:
        if stop <= cuts[-1]:
            continue
        cut = _after_closing_marks(line, stop, enclosed)
        if cut > stop:
            is_end = not _goes_on(line, cut)
        elif _INSIDE_A_NAME.match(line, stop - 1):
            is_end = False
        else:
            is_end = not (
                _FULL_STOP.match(line, stop - 1) and is_abbreviation(plain, stop - 1, language)
            )
        if is_end and cut < last:
            cuts.append(cut)
    cuts.append(len(line))
    kept_whole = {cut for one in enclosed.values() for cut in _cuts_in_aside(line, one, cuts)}
    return [cut for cut in cuts[1:-1] if cut not in kept_whole]


def _proposed_cuts(plain: str, language: str) -> Iterator[int]:
    """sentencex's cuts, a window at a time: it takes quadratic time on text without spaces."""
    for start in range(0, len(plain), _WINDOW):
        offset = max(0, start - _CONTEXT)
        for end in _sentence_ends(plain[offset : start + _WINDOW + _CONTEXT], language):
            if start < offset + end <= start + _WINDOW:
                yield offset + end


def _sentence_ends(plain: str, language: str) -> Iterator[int]:
    try:
        sentences = sentencex.segment(language, plain)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # which is no Exception and has no import
            raise
        return
    end = 0
    for sentence in map(str.strip, sentences[:-1]):
        end = max(end, plain.find(sentence, end) + len(sentence))
        yield end


def _after_closing_marks(line: str, cut: int, closing: Collection[int]) -> int:
    """Move a cut past closing quotes, brackets and emphasis, even after French's space."""
    while True:
        if cut in closing:
            cut += 1
        elif cut + 1 in closing and line[cut].isspace() and line[cut + 1] != ">":
            cut += 2
        elif markup := _CLOSING_MARKUP.match(line, cut):
            cut = markup.end()
        else:
            return cut


def _goes_on(line: str, cut: int) -> bool:
    """Whether the sentence continues after a closing mark, as in `"Why?" asked Tom.`"""
    letter = _NEXT_LETTER.match(line, cut)
    return bool(_GOES_ON.match(line, cut) or (letter and letter[1].islower()))


def _cuts_in_aside(line: str, enclosure: Enclosure, cuts: list[int]) -> list[int]:
    """The cuts inside a short quotation or bracket that is part of a longer sentence."""
    opening, closing, is_quotation = enclosure
    if closing - opening > _SHORT_QUOTATION:
        return []
    first, after = bisect_right(cuts, opening), bisect_right(cuts, closing)
    if first == after and cuts[after] != closing + 1:
        return []
    wide = sum(unicodedata.east_asian_width(c) == "W" for c in line[opening:closing])
    if closing - opening + wide > _SHORT_QUOTATION:
        return []
    if _WORD.search(line, cuts[first - 1], opening):
        # A quotation can end the sentence that it is in, but "(really!)" does not.
        return cuts[first : after if is_quotation else bisect_right(cuts, closing + 1)]
    return cuts[first:after] if _WORD.search(line, closing, cuts[after]) else []
