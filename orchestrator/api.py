"""Translating from Python."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from orchestrator.errors import InputError
from orchestrator.store.models import Store, StoredModel
from orchestrator.text.warnings import TextWarning

logger = logging.getLogger("orchestrator")


class Translation(NamedTuple):
    text: str
    warnings: list[TextWarning]


class Model:
    """One version of a model. Get one from `load`."""

    def __init__(
        self, stored: StoredModel, version: int, engine: Literal["ctranslate2", "torch"]
    ) -> None:
        # Imported here so that `import orchestrator`, and with it every command, starts quickly.
        from orchestrator.engines.pool import EnginePool
        from orchestrator.engines.translator import Translator

        self._translator = Translator.of(stored, version, EnginePool(engine))
        self.name = stored.name
        self.version = version
        self.languages = list(self._translator.lineage.languages)

    def translate(
        self,
        texts: Sequence[str],
        *,
        source: str,
        target: str,
        beam: int = 4,
        glossary: Mapping[str, str] | str | Path | None = None,
        protect: Sequence[str] = (),
    ) -> list[str]:
        """One translation for each text, with its line breaks. Warnings are logged."""
        results = self.translate_with_warnings(
            texts, source=source, target=target, beam=beam, glossary=glossary, protect=protect
        )
        for number, result in enumerate(results, start=1):
            for warning in result.warnings:
                logger.warning("text %d: %s", number, warning)
        return [result.text for result in results]

    def translate_with_warnings(
        self,
        texts: Sequence[str],
        *,
        source: str,
        target: str,
        beam: int = 4,
        glossary: Mapping[str, str] | str | Path | None = None,
        protect: Sequence[str] = (),
        format: Literal["text", "html"] = "text",
    ) -> list[Translation]:
        """Each translation with what it could not keep.

        `glossary` maps terms to their translations, or names a TSV, CSV or TBX file. `protect` has
        regular expressions for text to keep as written.
        """
        from orchestrator.corpora.glossary import read_glossary
        from orchestrator.text.layer import Text
        from orchestrator.text.rules import TextRules

        if isinstance(texts, str) or isinstance(protect, str):
            raise InputError("texts and protect must be lists, not one string")
        if format not in ("text", "html"):
            raise InputError(f"format must be text or html, not {format!r}")
        direction = self._translator.lineage.direction(source, target)
        if isinstance(glossary, str | Path):
            terms = read_glossary(Path(glossary), direction)
        else:
            terms = tuple((glossary or {}).items())
        rules = TextRules(terms, tuple(protect))
        results = self._translator.translate_texts(
            [Text(t, format, rules) for t in texts], direction, beam
        )
        return [Translation(result.candidates[0], list(result.warnings)) for result in results]


def load(
    model: str,
    *,
    store: str | Path | None = None,
    engine: Literal["ctranslate2", "torch"] = "ctranslate2",
) -> Model:
    """Open `name` (the production version) or `name@3`. Starts no Ray.

    A warning is logged for a version that the gate refused.
    """
    stored, number = Store.at(store).find(model)
    number = stored.resolve(number)
    if warning := stored.gate_warning(number):
        logger.warning("%s", warning)
    return Model(stored, number, engine)
