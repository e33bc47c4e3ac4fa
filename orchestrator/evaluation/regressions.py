"""Holds a direction against its best earlier score, so that small losses cannot add up unseen."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from orchestrator.corpora.heldout import HELD_OUT_FILE, load_held_out
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.languages import Direction
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Assessment, Regression, Score, Version


def regressions(
    evaluator: Evaluator,
    assessment: Assessment,
    model: StoredModel,
    parent: int | None,
    episode: str,
    trained: Collection[Direction],
) -> dict[str, Regression]:
    """Each loss of a new version against an earlier one that did better than its parent.

    A direction whose output changed is compared with the ancestors. One that the episode trained
    is also compared with the same episode's earlier results in production.
    """
    ancestors = model.ancestry(parent)
    predecessors = list(_in_production(model, episode)) if ancestors else []
    found = {}
    for direction, text in evaluator.held_out["valid"].items():
        loss = assessment.forgetting.get(name := str(direction))
        rivals = ancestors if loss and loss.changed_lines else []
        rivals = [*rivals, *predecessors] if direction in trained else rivals
        current = assessment.scores["valid"][name]
        bleus = {
            rival.version: _comparable_bleu(evaluator, model, rival, direction, current)
            for rival in rivals
            if name in rival.assessment.scores["valid"]
        }
        to_beat = current.bleu + max(0, loss.bleu if loss else 0)
        for number in _best_first(bleus, to_beat):
            # On other text its score says nothing, and it may even have trained on this text.
            if _validation_text(model, number, direction) == text:
                best = Translator.of(model, number, evaluator.parent.pool)
                [lost] = replace(evaluator, parent=best).forgetting([direction]).values()
                found[name] = Regression(version=number, **dict(lost))
                break
    return found


def _in_production(model: StoredModel, episode: str) -> Iterator[Version]:
    """The versions that an episode made, and that were part of a promotion not rolled back."""
    for number in model.promotions().stack:
        yield from (version for version in model.ancestry(number) if version.episode == episode)


def _comparable_bleu(
    evaluator: Evaluator, model: StoredModel, rival: Version, direction: Direction, current: Score
) -> float:
    """The rival's stored BLEU. One from another tokenizer or sacreBLEU is measured again."""
    stored = rival.assessment.scores["valid"][str(direction)]
    if stored.bleu_signature == current.bleu_signature:
        return stored.bleu
    translator = Translator.of(model, rival.version, evaluator.parent.pool)
    return replace(evaluator, candidate=translator).bleu_stats("valid", direction).score()


def _best_first(bleus: Mapping[int, float], above: float) -> list[int]:
    better = (number for number, bleu in bleus.items() if round(bleu - above, 6) > 0)
    return sorted(better, key=lambda number: -bleus[number])


def _validation_text(model: StoredModel, number: int, direction: Direction) -> object:
    ancestry = model.ancestry(number)
    folders = (model.version_folder(ancestor.version, HELD_OUT_FILE) for ancestor in ancestry)
    return load_held_out(folders)["valid"].get(direction)
