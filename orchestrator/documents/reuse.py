"""Translations from the run before, so that only new or changed text goes to the model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from orchestrator.documents.settings import Settings
from orchestrator.store.files import fingerprint
from orchestrator.text.confidence import Estimate
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.warnings import TextWarning

_Stored = tuple[str, Estimate | None, list[TextWarning]]
_STORED = TypeAdapter[_Stored](_Stored)


class Reuse:
    """Translates the `texts` of a file. `earlier` and `stored` are as a `Record` keeps them."""

    def __init__(
        self, settings: Settings, texts: Sequence[Text], earlier: Mapping[str, Any]
    ) -> None:
        self._settings = settings
        self._keys = {t: fingerprint(settings.key, t.content, t.format, t.context) for t in texts}
        self._known: dict[Text, TextTranslation] = {}
        for text, key in self._keys.items():
            with suppress(
                KeyError, ValidationError
            ):  # another release may have stored other fields
                content, estimate, warnings = _STORED.validate_python(earlier[key])
                self._known[text] = TextTranslation([content], 0, 0, warnings, estimate=estimate)
        self.reused_count = len(self._known)
        self.new_count = len(texts) - self.reused_count

    def translate(self, texts: Sequence[Text]) -> list[TextTranslation]:
        if new := [text for text in texts if text not in self._known]:
            self._known.update(zip(new, self._settings.translate(new), strict=True))
        return [self._known[text] for text in texts]

    @property
    def stored(self) -> dict[str, Any]:
        results = ((key, self._known[text]) for text, key in self._keys.items())
        return {key: (r.candidates[0], r.estimate, list(r.warnings)) for key, r in results}
