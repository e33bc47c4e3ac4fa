"""Measures on general text, without references, each direction whose weights an overlay changes."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.corpora.heldout import GENERAL, KeptText
from orchestrator.engines.placement import directions_by_priority
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.generalist import Generalist
from orchestrator.evaluation.outputs import cached_leg
from orchestrator.evaluation.regret import estimated_loss
from orchestrator.languages import Direction
from orchestrator.store.records import GeneralLoss
from orchestrator.text.layer import Text

GATE_LINES = 160  # of the package's, and as many again of the user's
MAX_BYSTANDERS = 8  # of the directions that no plan names; NLLB has 40,000
_FEWEST_SOUND = 50


class Unmeasured(NamedTuple):
    reason: str
    is_at_risk: bool = False  # for all that is known, it has general quality to lose


def changed_directions(evaluator: Evaluator, texts: Sequence[KeptText]) -> list[Direction]:
    """Those that a network of the parent was trained for, and that now run on other weights."""
    old, new = evaluator.parent.lineage, evaluator.candidate.lineage
    if not old.overlays:
        return []

    def has_changed(direction: Direction) -> bool:
        is_known = old.is_direct(direction) and old.was_trained(direction)
        return is_known and old.view(direction).key != new.view(direction).key

    named = dict.fromkeys([*new.overlays[-1].header.trained, *(text.direction for text in texts)])
    # The gate's own text is English, so directions from English are the surest to be measured.
    english = old.vocabulary.find("en") or "en"
    first = [Direction(english, target) for target in old.vocabulary.targets if target != english]
    others = (
        one for one in dict.fromkeys([*first, *directions_by_priority(old)]) if one not in named
    )
    bystanders = itertools.islice(filter(has_changed, others), MAX_BYSTANDERS)
    return [*filter(has_changed, named), *bystanders]


def general_loss(
    evaluator: Evaluator, generalist: Generalist, texts: Sequence[KeptText], version: int
) -> GeneralLoss | Unmeasured:
    """The candidate against the generalist, which is `version`'s view of a direction."""
    direction, candidate = generalist.direction, evaluator.candidate
    given = [text for text in texts[::-1] if (text.split, text.direction) == (GENERAL, direction)]
    plain = (source for text in given if not text.is_translated for source, _ in text.pairs)
    before = [
        sound
        for lines in (plain, generalist.packaged(GENERAL))
        for sound in generalist.translate(itertools.islice(lines, GATE_LINES))
    ]
    sources = [Text(source) for sound in before for source, _ in sound.pairs]
    if len(sources) < _FEWEST_SOUND:
        return Unmeasured(generalist.why_none(), is_at_risk=not generalist.has_packaged_text)
    view = candidate.lineage.view(direction)
    after = cached_leg(evaluator.stages, candidate, generalist.precision, view, sources)
    return estimated_loss(generalist, before, after, version)
