"""What a user adds to the text layer: glossary terms, and patterns of text to keep as written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from orchestrator.errors import InputError
from orchestrator.formats.lines import normalize
from orchestrator.languages import Pair
from orchestrator.text.capitals import is_in_capitals
from orchestrator.text.scripts import is_word_boundary

_PLAIN = str.maketrans("’\xa0\u202f", "'  ")
_HYPHENATED = re.compile(r"[^\W\d]-[^\W\d]")


@dataclass(frozen=True)
class TextRules:
    """Glossary terms and protected patterns. Of two translations of a term, the first counts."""

    terms: tuple[Pair, ...] = ()
    patterns: tuple[str, ...] = ()  # regular expressions

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise InputError(f"{pattern!r} is not a regular expression: {error}") from None
        for term in self.terms:
            if not all(isinstance(side, str) and normalize(side) for side in term):
                raise InputError(f"the glossary entry {term!r} needs text on both sides")

    def __hash__(self) -> int:
        return hash((len(self.terms), self.terms[:1], self.patterns))  # quick for a long glossary

    def over(self, other: "TextRules") -> "TextRules":
        """Both sets of rules. Where they disagree, these win."""
        if NO_RULES in (self, other):
            return other if self == NO_RULES else self
        overridden = {source for source, _ in self.terms}
        others = tuple(term for term in other.terms if term[0].lower() not in overridden)
        return TextRules(self.terms + others, tuple(dict.fromkeys(self.patterns + other.patterns)))

    def keeping_terms_of(self, source: str) -> "TextRules":
        """The rules for a pivot text, in which the terms of `source` are translated already."""
        used = dict.fromkeys(target for _, _, target in self.matches(normalize(source)))
        return TextRules(tuple((target, target) for target in used), self.patterns)

    def matches(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and translation of each term in `text`, the longest first.

        A term in lower case matches in any case. One with capitals matches as written, or in
        text that is all capitals.
        """
        if not self.terms:
            return
        edges = [place for place in range(len(text) + 1) if _is_edge(text, place)]
        text, in_capitals = text.translate(_PLAIN), is_in_capitals(text)
        ends = set(edges)
        for length in self._lengths:
            for start in (start for start in edges if start + length in ends):
                found = text[start : start + length]
                for source, target in self._by_lower_case.get(found.lower(), ()):
                    if source in (found, found.lower()) or in_capitals:
                        yield start, start + length, target
                        break

    @cached_property
    def _by_lower_case(self) -> dict[str, list[Pair]]:
        entries: dict[str, dict[str, str]] = {}
        for source, target in (map(normalize, term) for term in self.terms):
            source = source.translate(_PLAIN)
            entries.setdefault(source.lower(), {}).setdefault(source, target)
        return {  # `Apple` is tried before `apple`
            key: sorted(spellings.items(), key=lambda term: term[0].islower())
            for key, spellings in entries.items()
        }

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted({len(normalize(source)) for source, _ in self.terms}, reverse=True)


def _is_edge(text: str, place: int) -> bool:
    """Whether a word begins or ends at `place`. A hyphenated word, such as e-mail, is one."""
    for start in (place - 1, place - 2):
        if start >= 0 and _HYPHENATED.match(text, start):
            return False
    return is_word_boundary(text, place)


NO_RULES = TextRules()
