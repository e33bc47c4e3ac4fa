"""How often the gate's limit on forgetting errs, by simulation on two versions' real translations.

Each simulated validation text is a sample of the lines. In a share of them the two outputs differ,
and chance decides which is the earlier one: evenly for a harmless version, and for a harmful one
so that it loses 2 BLEU on average.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from orchestrator.evaluation.gate import forgets
from orchestrator.evaluation.metric import SentenceStats, upper_bound_of_lead
from orchestrator.evaluation.metrics import Bleu
from orchestrator.plan.gate import Gate
from orchestrator.store.records import Forgetting

HARM = 2.0  # BLEU


def held_back(
    first: SentenceStats, second: SentenceStats, lines: int, changed: float, loss: float, runs: int
) -> float:
    """The share of runs in which the gate holds the version back."""
    bleu, random = first.metric, np.random.default_rng(0)
    is_better = (first.by_sentence() >= second.by_sentence())[:, None]
    pool = np.flatnonzero((first.rows != second.rows).any(1))
    better, worse = (
        np.where(side, first.rows, second.rows)[pool] for side in (is_better, ~is_better)
    )

    def expected_loss(worsening: float) -> float:
        old, new = (
            bleu.score_of((better + changed * share * (worse - better)).sum(0))
            for share in (1 - worsening, worsening)
        )
        return old - new

    if expected_loss(1) < loss:
        return float("nan")  # so few changed lines cannot lose that much
    worsening, held = brentq(lambda share: expected_loss(share) - loss, 0, 1), 0
    for _ in range(runs):
        rows = random.integers(len(pool), size=lines)
        is_changed, worsens = random.random((2, lines, 1)) < np.array([[[changed]], [[worsening]]])
        old, new = (
            SentenceStats(bleu, np.where(is_changed & side, worse[rows], better[rows]))
            for side in (~worsens, worsens)
        )
        lost, bound = old.score() - new.score(), upper_bound_of_lead(old, new)
        held += forgets(Forgetting(bleu=lost, changed_lines=1, upper_bound=bound), Gate())
    return held / runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs=3, help="references, and each version's output")
    parser.add_argument("--language", default="de")
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    references, *outputs = (path.read_text("utf-8").splitlines() for path in options.files)
    first, second = map(Bleu(references, options.language).measure, outputs)
    print("lines\tchanged\tharmless, held back\tharmful, promoted")
    for lines in (200, 1000):
        for changed in (0.05, 0.2, 0.5):
            harmless, harmful = (
                held_back(first, second, lines, changed, loss, options.runs) for loss in (0, HARM)
            )
            print(f"{lines}\t{changed:.0%}\t{harmless:.0%}\t{1 - harmful:.0%}", flush=True)


if __name__ == "__main__":
    main()
