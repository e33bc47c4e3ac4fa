"""Estimates, without references, how much worse new translations are than a generalist's own.

That a translation has changed says little, since there are many good ones. So the generalist
reads each new translation, and the loss is how much less likely it finds the tokens than those
that it wrote itself. It finds a synonym or another word order likely, and a wrong word not.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from orchestrator.engines.forced import LogProbabilities
from orchestrator.evaluation.generalist import Generalist, Sound
from orchestrator.evaluation.worst import LINES
from orchestrator.store.records import GeneralLoss, Sample
from orchestrator.text.layer import TextTranslation

# The chrF that references show to be lost for each nat of regret a token. It was fitted to
# t5-small's German on Tatoeba and Multi30k, by benchmarks/general_loss.py.
CHRF_PER_NAT = 15.0
_LEAST_LOG_PROBABILITY = -6.0  # a word is wrong only once, however sure of it the generalist is
# A loop or a copy soon becomes likely to whoever reads it, so such lines count as wholly lost.
_FAILURES, _FAILURE_NATS = {"looping", "untranslated", "empty", "short", "cut"}, 3.0
# Spellings between which house styles differ. A lost accent or capital is an error.
_VARIANTS = str.maketrans(
    {"ş": "ș", "ţ": "ț", "Ş": "Ș", "Ţ": "Ț", "ß": "ss", "ё": "е", "’": "'", "–": "-"}
    | dict.fromkeys("„“”«»", '"')
)
_WORD = re.compile(r"\w+|[^\w\s]")


def estimated_loss(
    generalist: Generalist, before: Sequence[Sound], after: Sequence[TextTranslation], version: int
) -> GeneralLoss:
    """`after` has a new translation for each pair of `before`, which `version` wrote."""
    pairs = [pair for sound in before for pair in sound.pairs]
    scores = [score for sound in before for score in sound.scores]
    name, outputs = str(generalist.direction), [result.candidates[0] for result in after]
    lines = [
        Sample(direction=name, source=source, reference=None, output=output, before=earlier)
        for (source, earlier), output in zip(pairs, outputs, strict=True)
    ]
    spellings = [
        (row, spelling)
        for row, ((_, old), new) in enumerate(zip(pairs, outputs, strict=True))
        if (respelled := _spelled_like(old, new)) != old
        for spelling in dict.fromkeys([new, respelled])
    ]
    _, read = generalist.read([(pairs[row][0], spelling) for row, spelling in spellings])
    regrets: dict[int, float] = {}
    for (row, _), new in zip(spellings, read, strict=True):  # the likelier spelling counts
        regrets[row] = min(regrets.get(row, math.inf), _regret(scores[row], new))
    for row, translation in enumerate(after):
        if any(warning.kind in _FAILURES for warning in translation.warnings):
            regrets[row] = _FAILURE_NATS * len(scores[row])
    worst = sorted(regrets, key=lambda row: -regrets[row] / len(scores[row]))[:LINES]
    return GeneralLoss(
        version=version,
        sentences=len(lines),
        changed_lines=sum(line.output != line.before for line in lines),
        loss=CHRF_PER_NAT * sum(regrets.values()) / sum(map(len, scores)),
        worse=[lines[row] for row in worst if regrets[row] > 0],
    )


def _regret(old: LogProbabilities, new: LogProbabilities) -> float:
    old, new = (np.maximum(scores, _LEAST_LOG_PROBABILITY) for scores in (old, new))
    return float(len(old) * (old.mean() - new.mean()))


def _spelled_like(model: str, text: str) -> str:
    """`text`, with `model`'s spelling of the words that have variants."""
    if text.translate(_VARIANTS) == model.translate(_VARIANTS):
        return model
    spellings = {word.translate(_VARIANTS): word for word in _WORD.findall(model)}
    return _WORD.sub(lambda word: spellings.get(word[0].translate(_VARIANTS), word[0]), text)
