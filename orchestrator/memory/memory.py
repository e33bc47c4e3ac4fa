"""The memory of one direction."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from rapidfuzz.distance import Levenshtein

from orchestrator.corpora.twins import wording
from orchestrator.languages import Pair
from orchestrator.memory.index import Entry, Index
from orchestrator.memory.templates import adapted, template, words
from orchestrator.text.confidence import RECALLED
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.search import Match

# Chosen on validation text by `benchmarks/memory.py`.
LEAST_MATCH = 0.4  # a sentence with no nearer match is translated as if there were no memory
MATCHES = 3


@dataclass(frozen=True)
class Memory:
    """Where entries disagree, the same context wins, then the very same text, then the newest."""

    language: str  # of the targets
    indexes: tuple[Index, ...] = ()
    steers: bool = True  # if not, only exact matches count
    hidden: tuple[frozenset[str], frozenset[str]] | None = None  # wordings; see `without`

    @property
    def can_steer(self) -> bool:
        return self.steers and bool(self.indexes)

    def plus(self, index: Index) -> Self:
        return replace(self, indexes=(*self.indexes, index))

    def without(self, scored: Iterable[Pair]) -> Self:
        """This memory without the pairs that are to be scored, and without their twins."""
        sources, targets = (frozenset(map(wording, side)) for side in zip(*scored, strict=True))
        return replace(self, hidden=(sources, targets))

    def exact(self, text: str, context: str = "") -> str | None:
        """The translators' version of a text, with its placeholders and numbers."""
        if not self.indexes:
            return None
        key, given = template(text), text.strip()
        entries = self._newest_first(e for i in self.indexes for e in i.with_template(key))
        entries.sort(key=lambda entry: (entry.context != context, entry.source.strip() != given))
        targets = (adapted(entry.source, entry.target, given, self.language) for entry in entries)
        target = next(filter(None, targets), None)
        return target and text.replace(given, target, 1)

    def near(self, sentence: str) -> list[Match]:
        """The pairs whose sources are nearest by the edit distance in words, the best first."""
        if not self.can_steer:
            return []
        wanted, matches = words(template(sentence)), dict[str, Match]()
        found = (e for index in self.indexes for e in index.sharing(set(wanted), LEAST_MATCH))
        for source, target, _, _ in self._newest_first(found):
            key = template(source)
            if (share := Levenshtein.normalized_similarity(wanted, words(key))) >= LEAST_MATCH:
                matches.setdefault(key, Match(source, target, min(99, int(100 * share))))
        return sorted(matches.values(), key=lambda match: -match.percent)[:MATCHES]

    def _newest_first(self, oldest_first: Iterable[Entry]) -> list[Entry]:
        return sorted(filter(self._is_shown, oldest_first), key=lambda entry: entry.since)[::-1]

    def _is_shown(self, entry: Entry) -> bool:
        if not self.hidden:
            return True
        sources, targets = self.hidden
        return wording(entry.source) not in sources and wording(entry.target) not in targets


def recall(memory: Memory, text: Text) -> TextTranslation | None:
    """The translation of a text that the memory has whole. HTML is looked up by its paragraphs."""
    if text.format == "text" and (target := memory.exact(text.content, text.context)):
        return TextTranslation([target], 0, 0, evidence=RECALLED, estimate=RECALLED.estimate(None))
    return None
