"""What is measured of a version beyond its model: the gain from its memory, and its confidence."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.engines.pool import EnginePool
from orchestrator.evaluation.calibration import Scored, calibrate
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.metrics import Bleu, Chrf
from orchestrator.languages import Direction, primary
from orchestrator.memory.stored import Memories
from orchestrator.progress import Progress, Watcher
from orchestrator.store.records import Assessment, ServedScore
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.sentences import split_sentences


def with_served_scores(
    assessment: Assessment, evaluator: Evaluator, memories: Memories, task: str, watch: Watcher
) -> Assessment:
    """Near matches steer a direction unless that lowers its chrF on validation text."""
    scores, calibrations = {}, {}
    for direction, pairs in evaluator.held_out["valid"].items():
        name, references = str(direction), [reference for _, reference in pairs]
        chrf = Chrf(references, direction.target)
        alone = served = evaluator.translations(evaluator.candidate, "valid", direction)
        if direction in memories:
            watch(Progress(task, note=f"{direction} with its memory"))
            helped = _with_memory(evaluator, memories, direction, alone)
            outputs = [translation.candidates[0] for translation in helped]
            score = chrf.measure(outputs).score()
            scores[name] = ServedScore(
                bleu=Bleu(references, direction.target).measure(outputs).score(),
                chrf=score,
                matched=sum(translation.evidence.origin != "model" for translation in helped),
                steers=score >= assessment.scores["valid"][name].chrf,
            )
            served = helped if scores[name].steers else alone
            watch(
                Progress(
                    task, note=f"{score:.1f} chrF in {direction} with its memory", finished=True
                )
            )
        if calibration := calibrate(_samples(alone, chrf), _samples(served, chrf)):
            calibrations[name] = calibration
    return assessment.changed(with_memory=scores, calibrations=calibrations)


def _with_memory(
    evaluator: Evaluator, memories: Memories, direction: Direction, alone: list[TextTranslation]
) -> list[TextTranslation]:
    """Translates again only the texts that may have a match. The others are as they were."""
    pairs = evaluator.held_out["valid"][direction]
    memory = memories[direction].without(pairs)
    translator = replace(evaluator.candidate, pool=EnginePool())  # with room for both engines

    def may_match(source: str) -> bool:
        sentences = [source, *split_sentences(source, primary(direction.source))]
        return any(memory.exact(sentence) or memory.near(sentence) for sentence in set(sentences))

    places = [place for place, (source, _) in enumerate(pairs) if may_match(source)]
    texts = [Text(pairs[place][0]) for place in places]
    helped = dict(
        zip(places, translator.translate_texts(texts, direction, memory=memory), strict=True)
    )
    return [helped.get(place, translation) for place, translation in enumerate(alone)]


def _samples(translations: Sequence[TextTranslation], chrf: Chrf) -> list[Scored]:
    scores = chrf.measure([translation.candidates[0] for translation in translations]).by_sentence()
    return [Scored(t.evidence, score / 100) for t, score in zip(translations, scores, strict=True)]
