"""How well the confidence holds on text that it was not fitted to; see docs/memory.md.

python benchmarks/confidence.py MODEL SOURCE TARGET VALID TEST
"""

import sys
import time
from collections.abc import Sequence

import numpy as np
from sacrebleu import sentence_chrf

from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.calibration import Scored, calibrate, caught_percent, spearman
from orchestrator.languages import Pair
from orchestrator.memory.reading import ReviewedText
from orchestrator.store.models import Store
from orchestrator.text.confidence import evidence_of
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.search import Hypothesis

Results = Sequence[TextTranslation]


def main(name: str, source: str, target: str, *paths: str) -> None:
    model, number = Store.at().find(name)
    translator = Translator.of(model, model.resolve(number), EnginePool())
    direction = translator.lineage.direction(source, target)
    valid, test = ([u.pair for u in ReviewedText.at([p], (source, target)).units] for p in paths)
    fitted = translator.translate_texts([Text(line) for line, _ in valid], direction)
    began = time.perf_counter()
    results = translator.translate_texts([Text(line) for line, _ in test], direction)
    seconds = time.perf_counter() - began
    print_confidence(name, [fitted, fitted], valid, results, test)

    began = time.perf_counter()
    for (line, _), result in zip(test, results, strict=True):
        evidence_of(line, result.candidates[0], Hypothesis([], 0), False, None).estimate(None)
    print(f"the estimates take {100 * (time.perf_counter() - began) / seconds:.2f}% of the time")


def print_confidence(
    title: str,
    fitted: Sequence[Results],
    valid: Sequence[Pair],
    results: Results,
    test: Sequence[Pair],
) -> None:
    """`fitted` has the translations of `valid` by the model alone, and as served."""
    calibration, samples = (
        calibrate(*(_samples(one, valid) for one in fitted)),
        _samples(results, test),
    )
    true = np.array([chrf for _, chrf in samples])
    for kind, weights in (("calibrated", calibration), ("not calibrated", None)):
        estimated = np.array([evidence.estimate(weights).confidence for evidence, _ in samples])
        print(
            f"confidence {title}, {kind}, {len(true)} lines: Spearman "
            f"{spearman(estimated, true):.2f}, {caught_percent(estimated, true):.0f}% of the worst "
            f"tenth caught, mean error {100 * np.abs(estimated - true).mean():.1f} chrF"
        )


def _samples(results: Results, pairs: Sequence[Pair]) -> list[Scored]:
    return [
        Scored(result.evidence, sentence_chrf(result.candidates[0], [reference]).score / 100)
        for result, (_, reference) in zip(results, pairs, strict=True)
    ]


if __name__ == "__main__":
    main(*sys.argv[1:])
