"""BLEU and chrF from sacreBLEU, and the paired bootstrap over its sentence statistics."""

from collections.abc import Sequence

import numpy as np
from sacrebleu import BLEU, CHRF

from orchestrator.languages import primary
from orchestrator.store.records import Forgetting, Score

RESAMPLES = 1000

# sacreBLEU's own choices, and characters for the other scripts that put no space between words.
_TOKENIZERS = {"zh": "zh", "yue": "zh", "ja": "ja-mecab", "ko": "ko-mecab"} | dict.fromkeys(
    ("th", "lo", "km", "my", "bo", "dz"), "char"
)


def _bleu(language: str) -> BLEU:
    return BLEU(tokenize=_TOKENIZERS.get(primary(language), "13a"), force=True)


def score(
    outputs: Sequence[str], references: Sequence[str], language: str, off_target: float
) -> Score:
    bleu, chrf = _bleu(language), CHRF()
    return Score(
        bleu=bleu.corpus_score(outputs, [references]).score,
        chrf=chrf.corpus_score(outputs, [references]).score,
        off_target=off_target,
        sentences=len(references),
        bleu_signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
    )


def forgetting(
    before: Sequence[str], after: Sequence[str], references: Sequence[str], language: str
) -> Forgetting:
    """The BLEU lost, and the share of resampled validation sets on which none is lost."""
    changed = sum(old != new for old, new in zip(before, after, strict=True))
    if not changed:
        return Forgetting(bleu=0.0, changed_lines=0)
    bleu = _bleu(language)
    old, new = (np.array(bleu._extract_corpus_statistics(o, [references])) for o in (before, after))

    def loss(counts: np.ndarray) -> float:
        first, second = (bleu._compute_score_from_stats((counts @ s).tolist()) for s in (old, new))
        return first.score - second.score

    size = len(references)
    draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    no_loss = sum(loss(counts) <= 0 for counts in draws)
    return Forgetting(
        bleu=loss(np.ones(size, int)),
        changed_lines=changed,
        p_value=(no_loss + 1) / (RESAMPLES + 1),
    )
