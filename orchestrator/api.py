"""Translating from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from orchestrator.errors import InputError
from orchestrator.store.models import Store, StoredModel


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
        self, texts: Sequence[str], *, source: str, target: str, beam: int = 4
    ) -> list[str]:
        """One translation for each text, with its line breaks."""
        if isinstance(texts, str):
            raise InputError("texts must be a list, not one string")
        direction = self._translator.lineage.direction(source, target)
        return self._translator.translate(texts, direction, beam)


def load(
    model: str,
    *,
    store: str | Path | None = None,
    engine: Literal["ctranslate2", "torch"] = "ctranslate2",
) -> Model:
    """Open `name` (the production version) or `name@3`. Starts no Ray."""
    stored, number = Store.at(store).find(model)
    return Model(stored, stored.resolve(number), engine)
