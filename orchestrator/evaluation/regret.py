"""Estimates, without references, how much worse new translations are than a generalist's own.

That a translation has changed says little, since there are many good ones. So the generalist
reads each new translation, and the loss is how much less likely it finds the tokens than those
that it wrote itself. It finds a synonym or another word order likely, and a wrong word not.
"""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from orchestrator.evaluation.generalist import Generalist, Sound
from orchestrator.evaluation.worst import LINES
from orchestrator.models.likelihood import LogProbabilities
from orchestrator.store.records import GeneralLoss, Sample

# The chrF that references show to be lost for each nat of regret a token. It was fitted to
# t5-small's German on Tatoeba and Multi30k, by benchmarks/general_loss.py.
CHRF_PER_NAT = 15.0
_LEAST_LOG_PROBABILITY = -6.0  # a word is wrong only once, however sure of it the generalist is
_WORD = re.compile(r"\w+|[^\w\s]")


def estimated_loss(
    generalist: Generalist, before: Sequence[Sound], outputs: Sequence[str], version: int
) -> GeneralLoss:
    """`outputs` has a new translation for each pair of `before`, which `version` wrote."""
    pairs = [pair for sound in before for pair in sound.pairs]
    scores = [score for sound in before for score in sound.scores]
    name = str(generalist.direction)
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
    """`text`, with `model`'s spelling of the words that differ only in case or diacritics."""
    spellings = {_plain(word): word for word in _WORD.findall(model)}
    known = set(_WORD.findall(model))
    return _WORD.sub(lambda w: w[0] if w[0] in known else spellings.get(_plain(w[0]), w[0]), text)


def _plain(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
