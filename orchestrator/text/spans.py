"""Protected spans: the parts of a sentence that must reach its translation."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.text.characters import FragileCharacters
from orchestrator.text.numbers import NUMBER
from orchestrator.text.patterns import PATTERNS, Pattern
from orchestrator.text.rules import TextRules
from orchestrator.text.terms import Form
from orchestrator.text.warnings import SpanKind

# Every built-in pattern and every number has one of these, and most sentences have none.
_MAY_HAVE_PATTERN = re.compile(r"[\d`<:@\\/{%$&_#\U000f0000-\U0010ffff]|--|\(\)|\w\.\w")
_NUMBERS = Pattern("number", NUMBER, is_readable=True)


class Span(NamedTuple):
    """A protected span. Its translation must hold `written`: its text, or a term's translation."""

    start: int
    end: int
    kind: SpanKind
    written: str
    is_ordered: bool = False
    is_readable: bool = False  # see `Pattern` for both
    translations: tuple[str, ...] = ()  # of a term: all that are accepted, `written` first
    form: Form = "listed"  # of a term

    def moved(self, by: int) -> "Span":
        return self._replace(start=self.start + by, end=self.end + by)


class SpanFinder:
    """Finds the spans of one direction's source text."""

    def __init__(self, characters: FragileCharacters, rules: TextRules) -> None:
        self._characters, self._rules = characters, rules

    def __call__(self, text: str) -> list[Span]:
        """A text's spans in order. Each kind is looked for in what those before it have left."""
        found = _Search(text)
        found.add(self._terms(text))
        _add_patterns(found, self._rules, PATTERNS)
        fragile = self._characters.find(found.rest)
        found.add(Span(start, end, "character", text[start:end]) for start, end in fragile)
        found.add_matches(_NUMBERS)
        return sorted(found.spans)

    def _terms(self, text: str) -> list[Span]:
        """The glossary's terms, unless they are part of a pattern, as cart is of cart.js."""
        if not (terms := self._rules.matches(text, self._characters.direction.source)):
            return []
        _add_patterns(others := _Search(text), self._rules, PATTERNS)
        inside = {place for span in others.spans for place in range(span.start + 1, span.end)}
        return [
            Span(start, end, "term", targets[0], False, True, targets, form)
            for start, end, targets, form in terms
            if inside.isdisjoint((start, end))
        ]


def opaque_spans(text: str, rules: TextRules) -> list[Span]:
    """The spans that are known by their form, which no model or sentence splitter should read."""
    _add_patterns(found := _Search(text), rules, (p for p in PATTERNS if not p.is_readable))
    return sorted(found.spans)


class _Search:
    """A search for spans that do not overlap. `rest` is the text with those found blanked out."""

    def __init__(self, text: str) -> None:
        self._text = self.rest = text
        self._is_taken = bytearray(len(text))
        self.spans: list[Span] = []

    def add(self, candidates: Iterable[Span]) -> None:
        """Take each candidate that overlaps no span found before it."""
        known = len(self.spans)
        for span in candidates:
            if not any(self._is_taken[span.start : span.end]):
                self._is_taken[span.start : span.end] = b"\1" * (span.end - span.start)
                self.spans.append(span)
        if len(self.spans) > known:
            pairs = zip(self._text, self._is_taken, strict=True)
            self.rest = "".join("\n" if is_taken else character for character, is_taken in pairs)

    def add_matches(self, *patterns: Pattern) -> None:
        for kind, expression, is_ordered, is_readable in patterns:
            matches = (match for match in expression.finditer(self.rest) if match[0].strip())
            self.add(Span(*m.span(), kind, m[0], is_ordered, is_readable) for m in matches)


def _add_patterns(found: _Search, rules: TextRules, built_in: Iterable[Pattern]) -> None:
    found.add_matches(*(Pattern("pattern", re.compile(regex)) for regex in rules.patterns))
    if _MAY_HAVE_PATTERN.search(found.rest):
        found.add_matches(*built_in)
