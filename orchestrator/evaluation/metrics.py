"""BLEU and chrF from sacreBLEU, and the scores that a version stores."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from statistics import fmean
from typing import get_args

import numpy as np
from sacrebleu import BLEU, CHRF

from orchestrator.evaluation.metric import (
    Metric,
    Numbers,
    chance_of_no_lead,
    paired_p,
    upper_bound_of_lead,
)
from orchestrator.languages import primary
from orchestrator.store.records import Forgetting, Score
from orchestrator.text.layer import TextTranslation
from orchestrator.text.scripts import script_to_segment
from orchestrator.text.warnings import SpanKind

_SACREBLEUS_OWN = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}  # by language
_TOKENIZERS = {"han": "zh", "kana": "ja-mecab", "hangul": "ko-mecab", "other": "char"}  # by script
_MIN_SCRIPT_SHARE = 1 / 3  # of the references; fewer are taken for quotations


class _SacreBleu(Metric):
    @property
    def signature(self) -> str:
        return str(self._scorer.get_signature())

    def rows(self, outputs: Sequence[str]) -> Numbers:
        return np.array(self._scorer._extract_corpus_statistics(outputs, None), np.float64)

    def score_of(self, sums: Numbers) -> float:
        return float(self._scorer._compute_score_from_stats(sums.tolist()).score)

    @cached_property
    @abstractmethod
    def _scorer(self) -> BLEU | CHRF: ...


class Bleu(_SacreBleu):
    title = "BLEU"

    @cached_property
    def _scorer(self) -> BLEU:
        return BLEU(tokenize=self._tokenizer, force=True, references=[self.references])

    @property
    def _tokenizer(self) -> str:
        """sacreBLEU's own choice if it has one, or else one for the references' script."""
        if tokenizer := _SACREBLEUS_OWN.get(primary(self.language)):
            return tokenizer
        scripts = Counter(filter(None, map(script_to_segment, self.references)))
        if scripts.total() < _MIN_SCRIPT_SHARE * len(self.references):
            return "13a"
        return _TOKENIZERS[scripts.most_common(1)[0][0]]


class Chrf(_SacreBleu):
    title = "chrF"

    @cached_property
    def _scorer(self) -> CHRF:
        return CHRF(references=[self.references])


def score(
    outputs: Sequence[str], references: Sequence[str], language: str, off_target: float
) -> Score:
    bleu, chrf = Bleu(references, language), Chrf(references, language)
    return Score(
        bleu=bleu.measure(outputs).score(),
        chrf=chrf.measure(outputs).score(),
        off_target=off_target,
        sentences=len(references),
        bleu_signature=bleu.signature,
        chrf_signature=chrf.signature,
    )


def with_integrity(score: Score, translations: Sequence[TextTranslation]) -> Score:
    """With the shares of sentences that loop, and that keep all their protected spans."""
    loops = (
        any(warning.kind == "looping" for warning in result.warnings) for result in translations
    )
    return score.changed(
        looping=100 * fmean(loops),
        intact=intact_percent(translations),
        with_spans=sum(result.has_spans for result in translations),
    )


def intact_percent(translations: Sequence[TextTranslation]) -> float | None:
    """Of the sentences with protected spans, those that keep them all. None without any."""
    intact = [
        not any(warning.kind in get_args(SpanKind) for warning in result.warnings)
        for result in translations
        if result.has_spans
    ]
    return 100 * fmean(intact) if intact else None


def forgetting(
    before: Sequence[str], after: Sequence[str], references: Sequence[str], language: str
) -> Forgetting:
    """The BLEU and chrF lost, and how sure the loss in BLEU is."""
    changed = sum(old != new for old, new in zip(before, after, strict=True))
    if not changed:
        return Forgetting(bleu=0.0, chrf=0.0, changed_lines=0)
    old, new = map(Bleu(references, language).measure, (before, after))
    old_chrf, new_chrf = map(Chrf(references, language).measure, (before, after))
    return Forgetting(
        bleu=old.score() - new.score(),
        chrf=old_chrf.score() - new_chrf.score(),
        changed_lines=changed,
        p_value=chance_of_no_lead([old], [new]),
        two_sided_p=paired_p([old], [new]),
        upper_bound=upper_bound_of_lead(old, new),
    )
