"""The share of output that is in the wrong language."""

import copy
from collections.abc import Collection, Sequence
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from orchestrator.data.readers import Pair
from orchestrator.languages import primary

_CONFIDENT = 0.7


def off_target_percent(
    outputs: Sequence[str], pairs: Sequence[Pair], target: str, languages: Collection[str]
) -> float:
    """Outputs that copy their source, or are clearly in another of the model's `languages`.

    Language identification is unsure of short lines and does not know every language, so it
    only counts against an output whose reference it recognises.
    """
    identifier = copy.copy(_identifier())
    candidates = sorted({primary(code) for code in languages} & set(identifier.labels))
    identifier.set_languages(candidates or None)

    def identify(text: str) -> str | None:
        language, confidence = identifier.classify(text)
        return str(language) if confidence >= _CONFIDENT else None

    def is_wrong(output: str, source: str, reference: str) -> bool:
        if output == source != reference:
            return True
        wanted = primary(target)
        return identify(output) not in (wanted, None) and identify(reference) == wanted

    wrong = sum(is_wrong(output, *pair) for output, pair in zip(outputs, pairs, strict=True))
    return 100 * wrong / len(outputs)


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
