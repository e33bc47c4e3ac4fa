"""An entry of a plan that has yet to be trained."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING

from orchestrator.corpora.corpus import Corpus
from orchestrator.corpora.heldout import TextSet
from orchestrator.corpora.monolingual import Monolingual
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Episode, Plan
from orchestrator.store.records import Source, Terminology
from orchestrator.vocabulary.vocabulary import Vocabulary

if TYPE_CHECKING:
    from orchestrator.families.pretrained import PretrainedModel

# For each root of a text's characters, since its words grow so (Heaps' law). Whole words are
# wanted: each starts at its translation's row, and is one token to compute instead of three.
_PIECES_PER_ROOT = 8


@dataclass(frozen=True)
class Pending:
    """The base or an episode that has to be trained. Its corpora have been read and checked."""

    plan: Plan
    entry: Base | Episode  # with its languages spelled as the base spells them
    built_on: list[str]  # the earlier entries that it is trained on top of, the base first
    recipe: str
    corpora: list[Corpus]
    sources: dict[str, list[Source]]
    pretrained: "PretrainedModel | None"
    terminology: Terminology
    monolingual: list[Monolingual] = field(default_factory=list)
    general: list[TextSet] = field(default_factory=list)

    @property
    def pairs(self) -> int:
        """The training pairs that cleaning keeps of its corpora."""
        return sum(corpus.stats["train"].kept for corpus in self.corpora if corpus.spec.train)

    @property
    def characters(self) -> float:
        """About how many one side of that text has."""
        return sum(
            corpus.stats["train"].kept * fmean(len(side) for pair in corpus.sample for side in pair)
            for corpus in self.corpora
            if corpus.sample
        )


def new_pieces(pending: Pending, entry: Base | Episode, old: Vocabulary) -> int:
    """The size of a new language's vocabulary."""
    base = pending.plan.base
    if isinstance(entry, Base):
        return entry.pieces
    if entry.vocabulary_size:
        return entry.vocabulary_size
    if old.any_language:  # the size at which `spells_well` compares it with the checkpoint's
        return min(32_000, max(1000, pending.pairs // 10))
    if base.pretrained:
        pieces = _PIECES_PER_ROOT * math.sqrt(pending.characters)
        return min(32_000, max(1000, int(round(pieces, -2))))
    return base.pieces if base.modular else base.pieces // 2
