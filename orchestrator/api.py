"""Translating from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from orchestrator.errors import InputError
from orchestrator.languages import Direction, canonical
from orchestrator.store.models import Store, StoredModel


class Model:
    """One version of a model. Get one from `load`."""

    def __init__(
        self, stored: StoredModel, version: int, engine: Literal["ctranslate2", "torch"]
    ) -> None:
        # Imported here so that `import orchestrator`, and with it every command, starts quickly.
        from orchestrator.engines.translator import Translator
        from orchestrator.models.lineage import Lineage

        self._translator = Translator(Lineage.open(stored.lineage(version)), engine)
        self.name = stored.name
        self.version = version
        self.languages = list(self._translator.lineage.languages)

    def translate(
        self, lines: Sequence[str], *, source: str, target: str, beam: int = 4
    ) -> list[str]:
        """One translation for each line, with one sentence to a line."""
        if isinstance(lines, str):
            raise InputError("lines must be a list of sentences, not one string")
        direction = Direction(canonical(source), canonical(target))
        return self._translator.translate(lines, direction, beam)


def load(
    model: str,
    *,
    store: str | Path | None = None,
    engine: Literal["ctranslate2", "torch"] = "ctranslate2",
) -> Model:
    """Open `name` (the production version) or `name@3`. Starts no Ray."""
    stored, number = Store.at(store).find(model)
    return Model(stored, stored.resolve(number), engine)
