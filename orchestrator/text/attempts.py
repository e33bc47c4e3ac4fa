"""Translating one sentence so that its protected spans survive, or saying that they did not.

The model gets up to three attempts, each with the spans that it has lost so far behind stand-ins,
and of each beam the best hypothesis that keeps every span is taken. If all fail, the text between
the spans is translated piece by piece. A sentence without spans gets the model's best hypothesis,
unless that changes what a number means.

A glossary's term is first left to the model, then shown to it if it was trained for that, and only
then forced in behind a stand-in.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple, TypeVar

from orchestrator.formats.lines import normalize
from orchestrator.formats.placeholders import CHOICE
from orchestrator.languages import Direction
from orchestrator.text import meaning, tags
from orchestrator.text.capitals import is_in_capitals, sentence_case, upper
from orchestrator.text.changes import Change, Correction, corrected
from orchestrator.text.checks import failures
from orchestrator.text.missing import blanked, missing_spans
from orchestrator.text.scripts import has_words, weighted_length, without_punctuation_around
from orchestrator.text.spans import Span
from orchestrator.text.spelling import Speller
from orchestrator.text.standins import Masked, letters, numerals, strays
from orchestrator.text.warnings import TextWarning

Beams = list[list[str]]  # for each plain sentence its hypotheses, the best first

T = TypeVar("T")
DecodeCoroutine = Generator[
    list[str], Beams, T
]  # yields plain sentences, and is sent their hypotheses

_LONGEST_NAME = 12  # in `weighted_length`; longer unreadable text is in another language
_ATTEMPTS = (None, letters, numerals)  # the styles of their stand-ins; see `Masked.of`


class SentenceResult(NamedTuple):
    candidates: list[str]  # the best first
    warnings: list[TextWarning]
    has_spans: bool


class _Hypothesis(NamedTuple):
    text: str
    lost: list[Span]
    warnings: list[TextWarning]  # apart from those about lost spans
    changes: list[Change]  # of meaning; their corrections have been made in `text`

    @property
    def faults(self) -> tuple[int, int, int]:
        """Counts, the worst kind first. Not of `unknown`, or omitting that word would win."""
        warnings = sum(warning.kind != "unknown" for warning in self.warnings)
        return len(self.lost), warnings, len(self.changes)


class Sentence:
    """A sentence and its spans. `plain` is what the model is given at its first attempt."""

    def __init__(
        self,
        text: str,
        spans: Sequence[Span],
        direction: Direction,
        normalize_punctuation: Callable[[str], str],
        speller: Speller,
        reads_terms: bool = False,
    ) -> None:
        self.source, self._direction, self._speller = text, direction, speller
        self._normalize_punctuation = normalize_punctuation
        start, end = _inside_emoji(text, spans)
        self._before, self._text, self._after = text[:start], text[start:end], text[end:]
        self._spans = [span.moved(-start) for span in spans if start <= span.start < end]
        self._reads_terms = reads_terms
        self._terms = [span for span in self._spans if span.kind == "term"]
        self._enclosures = tags.enclosures(self._text, self._spans)
        self._opaque = [span for span in self._spans if not span.is_readable]
        self._is_in_capitals = is_in_capitals("".join(self._between(self._opaque)))
        self.plain = self._plain(Masked.of(self._text, self._opaque))

    @property
    def has_unread_words(self) -> bool:
        """Whether some of its words pass through, because the model cannot read their letters."""
        return any(span.kind == "character" and has_words(span.written) for span in self._spans)

    def attempts(self, count: int) -> DecodeCoroutine[SentenceResult]:
        """Ask for translations until the spans survive, and return up to `count` candidates."""
        hypotheses, hidden = yield from self._keeping_spans(count)
        result = self._result(hypotheses, hidden)
        if misread := [change for change in hypotheses[0].changes if change.digits]:
            in_digits = self._edited([Correction(c.start, c.end, c.digits) for c in misread])
            retried = yield from in_digits.attempts(count)
            result = min(result, retried, key=lambda one: len(one.warnings))
        elif self._enclosures and not any(p.is_in_word(self._text) for p in self._enclosures):
            result = yield from self._with_tags_placed(result)
        return SentenceResult(
            [self._before + text + self._after for text in result.candidates],
            result.warnings,
            has_spans=bool(self._spans or self._before or self._after),
        )

    def _keeping_spans(self, count: int) -> DecodeCoroutine[tuple[list[_Hypothesis], list[Span]]]:
        """The best hypotheses, and the spans that had to be hidden for them."""
        is_listed = [term.form for term in self._terms] in ([], ["listed"])
        if is_listed and not has_words("".join(self._between(self._spans))):
            return [(yield from self._piece_by_piece(self._spans))], []
        hidden = self._opaque
        for style in _ATTEMPTS:
            masked = Masked.of(self._text, hidden, style)
            hypotheses = yield from self._attempt(masked, count)
            terms = [term for term in self._terms if term not in hidden]
            if self._reads_terms and set(terms).intersection(hypotheses[0].lost):
                guided = yield from self._attempt(masked, count, shown=terms)
                hypotheses = min(hypotheses, guided, key=lambda found: found[0].faults)
            if not (lost := [span for span in hypotheses[0].lost if span.form != "participle"]):
                return hypotheses, hidden
            hidden = sorted({*hidden, *lost})
        pieces = yield from self._piece_by_piece(hidden)
        return [pieces._replace(lost=sorted({*lost, *pieces.lost}))], hidden

    def _attempt(
        self, masked: Masked, count: int, shown: Sequence[Span] = ()
    ) -> DecodeCoroutine[list[_Hypothesis]]:
        """The hypotheses with the fewest faults, in the model's order."""
        plain = self._plain(masked)
        [beam] = yield [self._plain(masked.showing(shown)) if shown else plain]
        hypotheses = (self._hypothesis(masked, plain, output) for output in beam)
        best = next(hypotheses)
        is_suspect = (
            best.lost or best.changes or {"stray", "added"} & {w.kind for w in best.warnings}
        )
        if not (is_suspect or shown or len(self._terms) < len(self._spans)):
            sound = (other for other in hypotheses if not (other.lost or other.changes))
            return [best, *itertools.islice(sound, count - 1)]
        if count == 1 and not any(best.faults):
            return [best]
        ranked = [best, *hypotheses]
        fewest = min(hypothesis.faults for hypothesis in ranked)
        return [hypothesis for hypothesis in ranked if hypothesis.faults == fewest]

    def _hypothesis(self, masked: Masked, plain: str, output: str) -> _Hypothesis:
        output, warnings = self._checked(plain, output)
        text, lost = masked.restore(output)
        hidden = list(itertools.chain(*masked.groups.values()))
        lost += self._missing(masked.beside_stand_ins(output), hidden)
        text = tags.without_added_hyphens(text, self._text, self._spans)
        phrases = tags.enclosed_words(text, self._enclosures)
        for pair, words in zip(self._enclosures, phrases, strict=True):
            if not has_words(words):
                emptied = (s for s in hidden if s.end == pair.start or s.start == pair.end)
                lost += [span for span in emptied if span not in lost]
        return self._with_meaning_checked(text, lost, warnings)

    def _with_meaning_checked(
        self, text: str, lost: list[Span], warnings: list[TextWarning]
    ) -> _Hypothesis:
        """Corrects the changes that it can, and warns of the others. Code is no part of it."""
        fixed = [span for span in self._spans if span.kind not in ("number", "character")]
        source = corrected(
            self._text, (Correction(s.start, s.end, "\n" * (s.end - s.start)) for s in fixed)
        )
        output = blanked(text, fixed)
        changes = meaning.changes(source, output, self._direction)
        doubts = [
            TextWarning("changed", source[c.start : c.end]) for c in changes if not c.correction
        ]
        if not (lost or changes):  # or else a new number is just a changed one
            added = meaning.added_numbers(self._text, output, self._direction.source)
            doubts += [TextWarning("added", number) for number in added]
        corrections = (change.correction for change in changes if change.correction)
        cased = (c._replace(text=self._cased(c.text)) for c in corrections)
        return _Hypothesis(corrected(text, cased), lost, [*warnings, *doubts], changes)

    def _with_tags_placed(self, carried: SentenceResult) -> DecodeCoroutine[SentenceResult]:
        """Translate without the pairs of tags, which bend the grammar, and put them back.

        Their words are known by the translation that `carried` the tags, or else by their own.
        If they are not found, that translation stays.
        """
        places = [place for pair in self._enclosures for place in pair.tag_places]
        bare = yield from self._edited([Correction(*place, "") for place in places]).attempts(1)
        if len(bare.warnings) > len(carried.warnings):
            return carried
        [whole, *_], marked, copies = bare.candidates, [], []
        phrases = tags.enclosed_words(carried.candidates[0], self._enclosures)
        for pair, phrase in zip(self._enclosures, phrases, strict=True):
            outside = [s for s in self._opaque if s.end <= pair.start or s.start >= pair.end]
            text, words = blanked(whole, outside), self._text[pair.start : pair.end].strip()
            place = tags.place_of_all(pair, self._text, whole) or tags.place_of([phrase], text)
            if not place:
                cuts = [Correction(0, pair.start, ""), Correction(pair.end, len(self._text), "")]
                [alone, *_] = (yield from self._edited(cuts).attempts(1)).candidates
                place = tags.place_of([alone if words[-1] in ".。" else alone.rstrip(".。")], text)
            if place:
                marked.append(
                    Correction(*place, pair.opening + whole[slice(*place)] + pair.closing)
                )
            if phrase == words and words.casefold() not in whole.casefold():
                copies.append(TextWarning("untranslated", words))
        overlap = any(a.end > b.start for a, b in itertools.pairwise(sorted(marked)))
        tagged = corrected(whole, marked)
        cuts_a_span = any(tagged.count(s.written) < whole.count(s.written) for s in self._opaque)
        if overlap or cuts_a_span or len(marked) < len(self._enclosures):
            return carried._replace(warnings=[*carried.warnings, *copies])
        return bare._replace(candidates=[tagged])

    def _edited(self, edits: Sequence[Correction]) -> "Sentence":
        """The sentence with parts cut out, or with digits in their place."""

        def moved(place: int) -> int:
            return place + sum(len(e.text) - (e.end - e.start) for e in edits if e.end <= place)

        kept = (s for s in self._spans if not any(e.start <= s.start < e.end for e in edits))
        spans = [span.moved(moved(span.start) - span.start) for span in kept]
        for start, _, digits in (edit for edit in edits if edit.text):
            spans.append(
                Span(moved(start), moved(start) + len(digits), "number", digits, False, True)
            )
        settings = self._direction, self._normalize_punctuation, self._speller, self._reads_terms
        return Sentence(corrected(self._text, edits), sorted(spans), *settings)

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
        return self._with_meaning_checked(text, self._missing("\n".join(pieces), hidden), warnings)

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
        return self._cased(output), warnings

    def _cased(self, text: str) -> str:
        return upper(text, self._direction.target) if self._is_in_capitals else text

    def _missing(self, output: str, hidden: list[Span]) -> list[Span]:
        read = [span for span in self._spans if span not in hidden]
        return missing_spans(self._text, read, output, self._direction, self._is_in_capitals)

    def _between(self, spans: Sequence[Span]) -> list[str]:
        edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(self._text)]
        return [self._text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def _result(self, hypotheses: list[_Hypothesis], hidden: list[Span]) -> SentenceResult:
        """The result for the text between the sentence's emoji."""
        best = hypotheses[0]
        forced = [term for term in self._terms if term in hidden and term not in best.lost]
        warnings = [TextWarning(s.kind, self._text[s.start : s.end]) for s in best.lost]
        warnings += [TextWarning("forced", self._text[s.start : s.end]) for s in forced]
        warnings += [*best.warnings, *self._untranslated(best.text)]
        return SentenceResult([one.text for one in hypotheses], warnings, bool(self._spans))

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
