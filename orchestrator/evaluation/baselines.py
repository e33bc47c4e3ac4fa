"""What validation text scores with no model at all, which a new direction must clearly beat.

Shared names and numbers give gibberish some BLEU, and so does formulaic text.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from orchestrator.batches.tokens import Bitext
from orchestrator.evaluation.metric import chance_of_no_lead
from orchestrator.evaluation.metrics import Bleu
from orchestrator.languages import Pair
from orchestrator.store.records import Baseline
from orchestrator.vocabulary.vocabulary import Vocabulary

_SEARCHED_PAIRS = 50_000  # of each corpus
_QUERIES_AT_A_TIME = 100


def best_baseline(
    outputs: Sequence[str], pairs: Sequence[Pair], train: Sequence[Bitext], vocabulary: Vocabulary
) -> Baseline:
    """The better of copying the source and of returning the nearest training pair's target."""
    sources, references = zip(*pairs, strict=True)
    bleu = Bleu(references, train[0].direction.target)
    copy, nearest = bleu.measure(sources), bleu.measure(_nearest_targets(pairs, train, vocabulary))
    best = max(copy, nearest, key=lambda stats: stats.score())
    return Baseline(
        kind="copy" if best is copy else "nearest",
        bleu=best.score(),
        p_value=chance_of_no_lead([bleu.measure(outputs)], [best]),
    )


def _nearest_targets(
    pairs: Sequence[Pair], train: Sequence[Bitext], vocabulary: Vocabulary
) -> list[str]:
    """By the cosine of the sources' tokens, each weighted by its rarity (TF-IDF)."""
    direction = train[0].direction
    searched = [bitext.take(bitext.spread(_SEARCHED_PAIRS)) for bitext in train]
    places = [(bitext, row) for bitext in searched for row in range(len(bitext))]
    known = sparse.vstack([bitext.sources.presence(vocabulary.size) for bitext in searched])
    rarity = np.log((1 + len(places)) / (1 + known.sum(0)))
    known = known * rarity
    known = (known / np.sqrt((known * known).sum(1)).clip(1e-9)[:, None]).tocsr()
    queries = (
        Bitext.of(direction, pairs, vocabulary).sources.presence(vocabulary.size) * rarity
    ).tocsr()
    nearest = np.concatenate(
        [
            (queries[first : first + _QUERIES_AT_A_TIME] @ known.T).toarray().argmax(1)
            for first in range(0, len(pairs), _QUERIES_AT_A_TIME)
        ]
    )
    writer = vocabulary.target_tokenizer(direction.target)
    return [writer.decode(bitext.targets[row]) for bitext, row in (places[n] for n in nearest)]
