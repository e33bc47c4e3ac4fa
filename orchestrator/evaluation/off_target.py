"""The share of output that is in the wrong language."""

from collections.abc import Collection, Sequence

from orchestrator.corpora.identification import Identifier, Samples
from orchestrator.languages import Pair, primary

_FOLDS = 4


def off_target_percent(
    outputs: Sequence[str],
    pairs: Sequence[Pair],
    target: str,
    languages: Collection[str],
    samples: Samples | None = None,
) -> float:
    """Outputs that copy their source, or are clearly in another of the model's `languages`.

    Language identification is unsure of short lines and does not know every language, so it
    only counts against an output whose reference it recognises. It learns the languages that it
    lacks from `samples`. It would recognise any reference that it had learned from, so each fold
    of the pairs is judged by an identifier that has not seen that fold.
    """
    rows = list(zip(outputs, pairs, strict=True))
    wrong = 0
    for fold in (rows[start::_FOLDS] for start in range(_FOLDS)):
        judged = {line for _, pair in fold for line in pair}
        unseen = {
            code: [line for line in lines if line not in judged]
            for code, lines in (samples or {}).items()
        }
        identifier = Identifier(languages, unseen)
        wrong += sum(_is_wrong(output, pair, primary(target), identifier) for output, pair in fold)
    return 100 * wrong / len(outputs)


def _is_wrong(output: str, pair: Pair, wanted: str, identifier: Identifier) -> bool:
    source, reference = pair
    if output == source != reference:
        return True
    identify = identifier.surely
    return identify(output) not in (wanted, None) and identify(reference) == wanted
