"""The memory of one direction."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from rapidfuzz.distance import Levenshtein

from orchestrator.corpora.twins import wording
from orchestrator.languages import Pair
from orchestrator.memory.index import Entry, Index
from orchestrator.memory.templates import template, with_variables, words
from orchestrator.text.confidence import RECALLED
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.search import Match

# `benchmarks/memory.py --split valid` scores a change to these.
LEAST_MATCH = 0.4  # a sentence with no nearer match is translated as if there were no memory
MATCHES = 3

_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|(?<=[。！？])|\n")


@dataclass(frozen=True)
class Memory:
    language: str  # of the targets
    indexes: tuple[Index, ...] = ()  # the oldest first
    steers: bool = True  # if not, only exact matches count
    hidden_sources: frozenset[str] = frozenset()  # see `without`
    hidden_targets: frozenset[str] = frozenset()

    @property
    def can_steer(self) -> bool:
        return self.steers and bool(self.indexes)

    def plus(self, index: Index) -> Self:
        """With pairs that a user gives for one call, and so wants to be used."""
        return replace(self, indexes=(*self.indexes, index), steers=True)

    def without(self, scored: Iterable[Pair]) -> Self:
        """Without the pairs that share a sentence, or a twin of one, with text to be scored."""
        sources, targets = (
            frozenset(found for text in side for found in _wordings(text))
            for side in zip(*scored, strict=True)
        )
        return replace(self, hidden_sources=sources, hidden_targets=targets)

    def exact(self, text: str, context: str = "") -> str | None:
        """The translators' version of a text, with its placeholders and numbers.

        Where entries disagree, the same context wins, then the very same text, then the newest.
        """
        if not self.indexes:
            return None
        key, given = template(text), text.strip()

        def rank(entry: Entry) -> tuple[bool, bool, bool]:
            is_meant = bool(context) and context in (entry.context, entry.key)
            return not is_meant, entry.context not in ("", context), entry.source.strip() != given

        entries = self._newest_first(e for index in self.indexes for e in index.with_template(key))
        for entry in sorted(entries, key=rank):
            if target := with_variables(entry.source, entry.target, given, self.language):
                return text.replace(given, target, 1)
        return None

    def near(self, sentence: str) -> list[Match]:
        """The pairs whose sources are nearest by the edit distance in words, the best first."""
        if not self.can_steer:
            return []
        wanted, matches = words(template(sentence)), dict[str, Match]()
        found = (e for index in self.indexes for e in index.sharing(set(wanted), LEAST_MATCH))
        for source, target, *_ in self._newest_first(found):
            key = template(source)
            if (share := Levenshtein.normalized_similarity(wanted, words(key))) >= LEAST_MATCH:
                matches.setdefault(key, Match(source, target, min(99, int(100 * share))))
        return sorted(matches.values(), key=lambda match: -match.percent)[:MATCHES]

    def _newest_first(self, oldest_first: Iterable[Entry]) -> list[Entry]:
        return sorted(filter(self._is_shown, oldest_first), key=lambda entry: entry.since)[::-1]

    def _is_shown(self, entry: Entry) -> bool:
        return not self.hidden_sources or (
            self.hidden_sources.isdisjoint(_wordings(entry.source))
            and self.hidden_targets.isdisjoint(_wordings(entry.target))
        )


def _wordings(text: str) -> Iterator[str]:
    """Of a text and of each sentence. Cutting too often only hides more."""
    return filter(None, map(wording, [text, *_SENTENCE_END.split(text)]))


def recall(memory: Memory, text: Text) -> TextTranslation | None:
    """The translation of a text that the memory has whole. HTML is looked up by its paragraphs."""
    if text.format == "text" and (target := memory.exact(text.content, text.context)):
        return TextTranslation([target], 0, 0, evidence=RECALLED, estimate=RECALLED.estimate(None))
    return None
