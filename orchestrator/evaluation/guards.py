"""Scores a direction on all the referenced text that it has had, besides its current one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.corpora.heldout import GENERAL, KeptText
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Guard, Version


def validation_entries(texts: Sequence[KeptText], entries: Sequence[str]) -> dict[str, str]:
    """For each direction, the entry that gave its current validation text."""
    return {str(text.direction): entries[text.entry] for text in texts if text.split == "valid"}


def guards(
    evaluator: Evaluator,
    texts: Sequence[KeptText],
    entries: Sequence[str],
    model: StoredModel,
    ancestors: Sequence[Version],
) -> Iterator[Guard]:
    """Each has the larger of two losses: against the parent, and against the best ancestor."""
    current = validation_entries(texts, entries)
    for text in texts:
        name, entry, is_general = str(text.direction), entries[text.entry], text.split == GENERAL
        is_earlier = text.split == "valid" and entry != current[name]
        is_guard = is_earlier or (is_general and text.is_translated)
        if not (is_guard and evaluator.may_change(text.direction)):
            continue
        on_text = replace(evaluator, held_out={"valid": {text.direction: text.pairs}})
        rivals = {ancestors[-1].version: on_text}
        scores = {v.version: _stored_bleu(v, name, entry, is_general) for v in ancestors}
        best = max(reversed(scores), key=scores.__getitem__)
        if scores[best] > 0 and best not in rivals:
            earlier = Translator.of(model, best, evaluator.parent.pool)
            rivals[best] = replace(on_text, parent=earlier)
        losses = {n: rival.forgetting([text.direction])[name] for n, rival in rivals.items()}
        number = max(losses, key=lambda number: losses[number].bleu)
        yield Guard(
            **dict(losses[number]),
            version=number,
            direction=name,
            entry=entry,
            is_general=is_general,
            sentences=len(text.pairs),
            score=on_text.bleu_stats("valid", text.direction).score(),
            worse=rivals[number].worst(text.direction).get("worse", []),
        )


def _stored_bleu(version: Version, direction: str, entry: str, is_general: bool) -> float:
    """Its score on an entry's text, or 0 if it has none."""
    assessment = version.assessment
    for guard in assessment.guards:
        if (guard.direction, guard.entry, guard.is_general) == (direction, entry, is_general):
            return guard.score
    score = assessment.scores["valid"].get(direction)
    is_on_it = not is_general and assessment.valid_of.get(direction, version.episode) == entry
    return score.bleu if score and is_on_it else 0
