"""Translating one sentence so that its protected spans survive, or saying that they did not.

The model gets up to three attempts, each with the spans that it has lost so far behind stand-ins,
and of each beam the best hypothesis that keeps every span is taken. If all fail, the text between
the spans is translated piece by piece. A sentence without spans gets the model's best hypothesis.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple, TypeVar

from orchestrator.formats.lines import normalize
from orchestrator.formats.placeholders import CHOICE
from orchestrator.languages import Direction
from orchestrator.text.capitals import is_in_capitals, sentence_case, upper
from orchestrator.text.checks import failures
from orchestrator.text.numbers import NUMBER, lost_numbers
from orchestrator.text.scripts import (
    has_words,
    is_word_boundary,
    weighted_length,
    without_punctuation_around,
)
from orchestrator.text.spans import Span
from orchestrator.text.spelling import Speller
from orchestrator.text.standins import Masked, Style, letters, numerals, strays
from orchestrator.text.warnings import TextWarning

Beams = list[list[str]]  # for each plain sentence its hypotheses, the best first

T = TypeVar("T")
DecodeCoroutine = Generator[
    list[str], Beams, T
]  # yields plain sentences, and is sent their hypotheses

_LONGEST_NAME = 12  # in `weight`; more that the model cannot read is text in another language
_ATTEMPTS = (letters, letters, numerals)  # the second differs from the first in what it hides


class SentenceResult(NamedTuple):
    candidates: list[str]  # the best first
    warnings: list[TextWarning]
    has_spans: bool


class _Hypothesis(NamedTuple):
    text: str
    lost: list[Span]
    warnings: list[TextWarning]  # apart from those about lost spans

    @property
    def faults(self) -> tuple[int, int]:
        """Counts of lost spans and of warnings. Not `unknown`, or omitting that word would win."""
        return len(self.lost), sum(warning.kind != "unknown" for warning in self.warnings)


class Sentence:
    """A sentence and its spans. `plain` is what the model is given at its first attempt."""

    def __init__(
        self,
        text: str,
        spans: Sequence[Span],
        direction: Direction,
        normalize_punctuation: Callable[[str], str],
        speller: Speller,
    ) -> None:
        self.source, self._direction, self._speller = text, direction, speller
        self._normalize_punctuation = normalize_punctuation
        start, end = _inside_emoji(text, spans)
        self._before, self._text, self._after = text[:start], text[start:end], text[end:]
        self._spans = [span.moved(-start) for span in spans if start <= span.start < end]
        self._opaque = [span for span in self._spans if not span.is_readable]
        self._is_in_capitals = is_in_capitals("".join(self._between(self._opaque)))
        self.plain = self._plain(Masked.of(self._text, self._opaque))

    def attempts(self, count: int) -> DecodeCoroutine[SentenceResult]:
        """Ask for translations until the spans survive, and return up to `count` candidates."""
        if not has_words("".join(self._between(self._spans))):
            return self._result([(yield from self._piece_by_piece(self._spans))])
        hidden = self._opaque
        for style in _ATTEMPTS:
            hypotheses = yield from self._attempt(hidden, style, count)
            if not (lost := hypotheses[0].lost):
                return self._result(hypotheses)
            hidden = sorted({*hidden, *lost})
        pieces = yield from self._piece_by_piece(hidden)
        return self._result([pieces._replace(lost=sorted({*lost, *pieces.lost}))])

    def _attempt(
        self, hidden: list[Span], style: Style, count: int
    ) -> DecodeCoroutine[list[_Hypothesis]]:
        """The hypotheses with the fewest faults, in the model's order."""
        masked = Masked.of(self._text, hidden, style)
        plain, hypotheses = self._plain(masked), []
        [beam] = yield [plain]
        is_choosing = bool(self._spans or strays(plain, beam[0]))
        for output in beam if is_choosing else beam[:count]:
            output, warnings = self._checked(plain, output)
            text, lost = masked.restore(output)
            lost += self._missing(masked.beside_stand_ins(output), hidden)
            hypotheses.append(_Hypothesis(text, lost, warnings))
        fewest = min(hypothesis.faults for hypothesis in hypotheses)
        return [found for found in hypotheses if found.faults == fewest or not is_choosing]

    def _piece_by_piece(self, hidden: list[Span]) -> DecodeCoroutine[_Hypothesis]:
        """Translate between the hidden spans, which keeps their places at the cost of grammar."""
        pieces, warnings = self._between(hidden), []
        wordings = dict(enumerate(map(without_punctuation_around, pieces)))
        plains = {n: self._plain(Masked.of(w, [])) for n, w in wordings.items() if has_words(w)}
        for (place, plain), beam in zip(plains.items(), (yield [*plains.values()]), strict=True):
            output, piece_warnings = self._checked(plain, beam[0])
            pieces[place] = pieces[place].replace(wordings[place], output.rstrip(".。"), 1)
            warnings += piece_warnings
        written = (span.written for span in hidden)
        text = "".join(itertools.chain(*itertools.zip_longest(pieces, written, fillvalue="")))
        return _Hypothesis(text, self._missing("\n".join(pieces), hidden), warnings)

    def _plain(self, masked: Masked) -> str:
        text = masked.text
        if self._is_in_capitals:
            text = sentence_case(text, self._direction.source, kept=masked.groups)
        return normalize(self._normalize_punctuation(text))

    def _checked(self, plain: str, output: str) -> tuple[str, list[TextWarning]]:
        """The model's output as it is to be written, and what looks wrong with it."""
        output, doubts = self._speller.fill(output, plain)
        warnings = [*failures(plain, output), *(TextWarning("unknown", word) for word in doubts)]
        warnings += [TextWarning("stray", name) for name in strays(plain, output)]
        return upper(output, self._direction.target) if self._is_in_capitals else output, warnings

    def _missing(self, output: str, hidden: list[Span]) -> list[Span]:
        """Which of the spans that the model has read are not in its output, or too often."""
        missing, found, numbers = [], [], {}
        for span in sorted(set(self._spans).difference(hidden)):
            if span.kind == "number" and (number := NUMBER.match(self._text, span.start)):
                numbers[number] = span
            elif place := self._place_of(span, output):
                output = f"{output[: place[0]]}\n{output[place[1] :]}"
                found.append(span)
            else:
                missing.append(span)
        repeated = [span for span in found if span.kind != "term" and self._place_of(span, output)]
        lost = lost_numbers(list(numbers), output, self._direction)
        return missing + repeated + [numbers[number] for number in lost]

    def _place_of(self, span: Span, output: str) -> tuple[int, int] | None:
        any_case = span.kind == "term" and (span.written.islower() or self._is_in_capitals)
        found = re.finditer(re.escape(span.written), output, re.IGNORECASE if any_case else 0)
        places = (match.span() for match in found)
        return next((p for p in places if all(is_word_boundary(output, end) for end in p)), None)

    def _between(self, spans: Sequence[Span]) -> list[str]:
        edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(self._text)]
        return [self._text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def _result(self, hypotheses: list[_Hypothesis]) -> SentenceResult:
        best = hypotheses[0]
        lost = [TextWarning(span.kind, self._text[span.start : span.end]) for span in best.lost]
        return SentenceResult(
            [self._before + hypothesis.text + self._after for hypothesis in hypotheses],
            [*lost, *best.warnings, *self._untranslated(best.text)],
            has_spans=bool(self._spans or self._before or self._after),
        )

    def _untranslated(self, output: str) -> Iterator[TextWarning]:
        """Warn of spans that were kept as written, although they are language."""
        for span in self._opaque:
            if span.kind == "placeholder" and CHOICE.match(span.written):
                yield TextWarning("untranslated", span.written)
        unread = " ".join(span.written for span in self._opaque if span.kind == "character")
        part, whole = (
            weighted_length("".join(filter(str.isalpha, text))) for text in (unread, self._text)
        )
        is_copy = re.findall(r"\w+", output) == re.findall(r"\w+", self._text)
        is_most = part > max(2 * _LONGEST_NAME, whole / 2)
        if is_most or (is_copy and part and whole > _LONGEST_NAME):
            yield TextWarning("untranslated", unread)


def run_attempts(
    sentences: Sequence[Sentence], decode: Callable[[list[str]], Beams], count: int
) -> dict[Sentence, SentenceResult]:
    """Translate sentences in rounds, so that all that need another attempt are decoded together."""
    work = {sentence: sentence.attempts(count) for sentence in sentences}
    asked = {sentence: next(attempts) for sentence, attempts in work.items()}
    results, beams = {}, dict[str, list[str]]()
    while asked:
        new = [
            text for text in dict.fromkeys(itertools.chain(*asked.values())) if text not in beams
        ]
        beams.update(zip(new, decode(new), strict=True))
        for sentence, texts in list(asked.items()):
            try:
                asked[sentence] = work[sentence].send([beams[text] for text in texts])
            except StopIteration as end:
                results[sentence] = end.value
                del asked[sentence]
    return results


def _inside_emoji(text: str, spans: Sequence[Span]) -> tuple[int, int]:
    """Where the sentence lies between the emoji and bullets at its ends, which need no model."""

    def is_emoji(span: Span) -> bool:
        first = span.written[0]
        is_picture = unicodedata.category(first) == "So" or first in "•‣⁃"
        return span.kind == "character" and is_picture and not has_words(span.written)

    start, end = 0, len(text)
    for span in itertools.takewhile(is_emoji, spans):
        if span.start == start:
            start = len(text) - len(text[span.end :].lstrip())
    for span in itertools.takewhile(is_emoji, reversed(spans)):
        if span.end == end > start:
            end = len(text[: span.start].rstrip())
    return start, max(start, end)
