"""What a user adds to the text layer: glossary terms, and patterns of text to keep as written."""

import re
from dataclasses import dataclass
from functools import cached_property

from orchestrator.errors import InputError
from orchestrator.formats.lines import normalize
from orchestrator.languages import Pair
from orchestrator.text.terms import TermIndex, TermMatch


@dataclass(frozen=True)
class TextRules:
    """Glossary terms and protected patterns. A term that is listed twice has two translations."""

    terms: tuple[Pair, ...] = ()
    patterns: tuple[str, ...] = ()  # regular expressions
    layers: tuple["TextRules", ...] = ()  # those that `over` made it of, the winning one first

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise InputError(f"{pattern!r} is not a regular expression: {error}") from None
        for term in () if self.layers else self.terms:  # a layer has checked its own
            if not all(isinstance(side, str) and normalize(side) for side in term):
                raise InputError(f"the glossary entry {term!r} needs text on both sides")

    def __hash__(self) -> int:
        return hash((len(self.terms), self.terms[:1], self.patterns))  # quick for a long glossary

    def over(self, other: "TextRules") -> "TextRules":
        """Both sets of rules. Where they disagree, these win."""
        if NO_RULES in (self, other):
            return other if self == NO_RULES else self
        patterns = tuple(dict.fromkeys(self.patterns + other.patterns))
        layers = (self.layers or (self,)) + (other.layers or (other,))
        return TextRules(self.terms + other.terms, patterns, layers)

    def keeping_terms_of(self, source: str, language: str) -> "TextRules":
        """The rules for a pivot text, in which the terms of `source` are translated already."""
        matches = self.matches(normalize(source), language)
        used = dict.fromkeys(target for match in matches for target in match.translations)
        return TextRules(tuple((target, target) for target in used), self.patterns)

    def matches(self, text: str, language: str) -> list[TermMatch]:
        """The terms in `text`: the longest first, then by layer, then those that are as listed."""
        ranked = [
            ((match.start - match.end, rank, match.form != "listed"), match)
            for rank, layer in enumerate(self.layers or (self,))
            if layer.terms
            for match in layer._index(language).matches(text)
        ]
        best: dict[tuple[int, int], TermMatch] = {}
        for _, match in sorted(ranked, key=lambda entry: entry[0]):
            best.setdefault((match.start, match.end), match)
        return list(best.values())

    def _index(self, language: str) -> TermIndex:
        if language not in self._indexes:
            self._indexes[language] = TermIndex(self.terms, language)
        return self._indexes[language]

    @cached_property
    def _indexes(self) -> dict[str, TermIndex]:
        return {}


NO_RULES = TextRules()
