"""Which of the spans that a model has read are not in its output."""

import re
from collections.abc import Iterable, Sequence

from orchestrator.languages import Direction
from orchestrator.text.numbers import NUMBER, lost_numbers
from orchestrator.text.scripts import is_word_boundary
from orchestrator.text.spans import Span
from orchestrator.text.term_use import Place, WantedTerm, has_neighbour


def missing_spans(
    source: str, spans: Sequence[Span], output: str, direction: Direction, in_capitals: bool
) -> list[Span]:
    """Those that the output lacks or has too often. Each part of it answers for one span."""
    missing, found, numbers = [], [], {}
    # The longest term goes first, or `virus` would take a word from `virus test`.
    for span in sorted(spans, key=lambda span: (span.kind != "term", -len(span.written))):
        if span.kind == "number" and (number := NUMBER.match(source, span.start)):
            numbers[number] = span
        elif places := (
            _places_of_term(source, span, output, direction, in_capitals)
            if span.kind == "term"
            else _first_place(span, output)
        ):
            output = _without(output, places)
            found.append(span)
        else:
            missing.append(span)
    repeated = [span for span in found if span.kind != "term" and _first_place(span, output)]
    lost = lost_numbers(sorted(numbers, key=lambda number: number.start()), output, direction)
    return sorted(missing + repeated + [numbers[number] for number in lost])


def blanked(output: str, spans: Iterable[Span]) -> str:
    """The output with line feeds over the text of each span, so that all else keeps its place."""
    for written in sorted({span.written for span in spans}, key=len, reverse=True):
        output = output.replace(written, "\n" * len(written))
    return output


def _places_of_term(
    source: str, term: Span, output: str, direction: Direction, in_capitals: bool
) -> list[Place]:
    may_compound = has_neighbour(source, term.start, term.end, direction.source)
    for translation in term.translations:
        # A name has its case to keep, but not a word that has only its first letter in capitals.
        is_name = source[term.start : term.end] == translation and not translation.islower()
        keeps_case = (
            is_name or any(map(str.isupper, translation.split()[0][1:]))
        ) and not in_capitals
        wanted = WantedTerm(translation, direction.target, keeps_case, may_compound)
        if places := wanted.places_in(output):
            return places
    return []


def _first_place(span: Span, output: str) -> list[Place]:
    places = (match.span() for match in re.finditer(re.escape(span.written), output))
    return [p for p in places if all(is_word_boundary(output, end) for end in p)][:1]


def _without(output: str, places: Iterable[Place]) -> str:
    for start, end in places:
        output = output[:start] + "\n" * (end - start) + output[end:]
    return output
