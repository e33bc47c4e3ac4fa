"""An entry of a plan that has yet to be trained."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from orchestrator.corpora.corpus import Corpus
from orchestrator.corpora.heldout import TextSet
from orchestrator.corpora.monolingual import Monolingual
from orchestrator.families.architecture import Architecture
from orchestrator.families.registry import family_of
from orchestrator.families.shape import Shape
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Episode, Plan
from orchestrator.store.models import StoredModel
from orchestrator.store.records import HEADER_FILE, Source, Terminology, Version

if TYPE_CHECKING:
    from orchestrator.families.pretrained import PretrainedModel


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


def base_shape(base: Version | Pending, model: StoredModel) -> Shape:
    """The shape of a plan's base, with the most rows that its embedding table has or will have."""
    if isinstance(base, Version):
        from orchestrator.overlays.overlay import Header  # imports torch

        file = model.version_folder(base.version, HEADER_FILE) / HEADER_FILE
        family = Header.read(file).architecture.family
        rows = int(family.config.get("vocab_size") or base.settings["vocabulary_size"] or 0)
    elif base.pretrained:
        family, rows = family_of(base.pretrained.config.to_dict()), base.pretrained.vocabulary.size
    else:
        family, rows = Architecture.of(base.plan.base.size).family, base.plan.base.pieces
    return replace(family.shape, rows=rows)
