"""Which of a few languages a text is in."""

import copy
from collections.abc import Iterable
from functools import cache
from typing import Any

from orchestrator.languages import primary

_CONFIDENT = 0.7


class Identifier:
    """Chooses among those of `languages` that the identification model knows."""

    def __init__(self, languages: Iterable[str]) -> None:
        self._model = copy.copy(_model())
        self._codes: dict[str, str] = {}
        for code in languages:
            if primary(code) in self._model.labels:
                self._codes.setdefault(primary(code), code)
        self._model.set_languages(sorted(self._codes) or None)

    def knows(self, code: str) -> bool:
        return primary(code) in self._codes

    def best(self, text: str) -> tuple[str | None, float]:
        """The likeliest language and its probability."""
        language, probability = self._model.classify(text)
        return self._codes.get(language), float(probability)

    def surely(self, text: str) -> str | None:
        """The language without script or region, unless there is doubt."""
        code, probability = self.best(text)
        return primary(code) if code and probability >= _CONFIDENT else None


@cache
def _model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
