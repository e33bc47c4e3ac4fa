"""The share of output that is in the wrong language."""

from collections.abc import Collection, Sequence

from orchestrator.data.formats import Pair
from orchestrator.data.identification import Identifier
from orchestrator.languages import primary


def off_target_percent(
    outputs: Sequence[str], pairs: Sequence[Pair], target: str, languages: Collection[str]
) -> float:
    """Outputs that copy their source, or are clearly in another of the model's `languages`.

    Language identification is unsure of short lines and does not know every language, so it
    only counts against an output whose reference it recognises.
    """
    identify = Identifier(languages).surely

    def is_wrong(output: str, source: str, reference: str) -> bool:
        if output == source != reference:
            return True
        wanted = primary(target)
        return identify(output) not in (wanted, None) and identify(reference) == wanted

    wrong = sum(is_wrong(output, *pair) for output, pair in zip(outputs, pairs, strict=True))
    return 100 * wrong / len(outputs)
