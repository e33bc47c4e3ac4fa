"""The punctuation normalising that a family's authors applied to its training text."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

from orchestrator.vocabulary.vocabulary import Vocabulary

_NLLB_CODE = re.compile("[a-z]{3}_[A-Z][a-z]{3}")


def punctuation_normalizer(vocabulary: Vocabulary, source: str) -> Callable[[str], str]:
    """mBART-50, M2M-100, T5 and the languages that Lingraft adds have none."""
    if _NLLB_CODE.fullmatch(vocabulary[source].spelling or "") and vocabulary.framing.forces_tag:
        return _as_for_nllb
    if (
        vocabulary.framing.scheme == "marian"
        and not vocabulary.source_tokenizer(source).spells_bytes
    ):
        return _as_for_marian
    return str


def _as_for_nllb(text: str) -> str:
    """Moses' normalize-punctuation, with its English rules for every language."""
    return str(_moses().normalize(text))


def _as_for_marian(text: str) -> str:
    """Moses' replace-unicode-punctuation, as in OPUS-MT's preprocess.sh."""
    # Its table turns a full-width 1 into a quotation mark, so digits go first.
    digits = re.sub("[０-９]", lambda digit: unicodedata.normalize("NFKC", digit[0]), text)
    return str(_moses().replace_unicode_punct(digits))


@cache
def _moses() -> Any:
    from sacremoses import MosesPunctNormalizer  # slow to import

    return MosesPunctNormalizer(norm_numbers=False)  # which would turn 1 000 into 1.000
