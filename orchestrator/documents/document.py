"""A file to translate.

A format is a function that renders a file, asking a `Rendering` for each translation. It runs
twice: once to check the file and collect its texts, and once with their translations.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from orchestrator.documents.formats import FORMATS
from orchestrator.documents.rendering import (
    NO_LIMITS,
    Limits,
    Malformed,
    PlacedWarning,
    Recall,
    Rendering,
    Segment,
)
from orchestrator.errors import InputError
from orchestrator.languages import Direction
from orchestrator.progress import Progress, Watcher, unwatched
from orchestrator.text.layer import Text, TextTranslation

Translate = Callable[[Sequence[Text]], Sequence[TextTranslation]]

MAX_BYTES = 50_000_000
_BATCH_CHARACTERS = 4_000  # small, so that progress moves and an endpoint answers others between


class TranslatedDocument(NamedTuple):
    content: bytes
    warnings: list[PlacedWarning]
    segments: list[Segment]

    def least_sure(self, count: int = 5) -> list[Segment]:
        """The texts that the model wrote and that need a person first, each once."""
        written = {s.source: s for s in self.segments[::-1] if s.estimate.origin != "memory"}
        used = (segment for segment in written.values() if segment.is_used)
        return sorted(used, key=lambda segment: segment.estimate.confidence)[:count]


class Document:
    """A file that has been checked. `texts` is what it holds for a model, with no two alike."""

    def __init__(
        self,
        name: str,
        content: bytes,
        direction: Direction,
        limits: Limits = NO_LIMITS,
        recall: Recall = lambda text: None,
    ) -> None:
        suffix = format_of(name)
        if len(content) > MAX_BYTES:
            raise InputError(f"{name} has over {MAX_BYTES:,} bytes; split it")
        self.name = name
        self._format, self._content, self._direction = FORMATS[suffix], content, direction
        self._recall, self._limits = cache(recall), limits
        collected = Rendering(direction, {}, limits, self._recall)
        self._render(collected)
        self.texts = list(collected.texts)

    def translate(
        self, translate: Translate, watcher: Watcher = unwatched, min_confidence: float = 0
    ) -> TranslatedDocument:
        translations: dict[Text, TextTranslation] = {}
        written = 0
        for batch in _batches(self.texts):
            watcher(Progress(self.name, len(translations), len(self.texts)))
            translations.update(zip(batch, translate(batch), strict=True))
            written += sum(len(translations[text].candidates[0]) for text in batch)
            self._limits.check(written_characters=written)
        rendering = Rendering(
            self._direction, translations, self._limits, self._recall, min_confidence
        )
        content = self._render(rendering)
        count = len({segment.source for segment in rendering.segments}) or len(self.texts)
        note = f"texts translated: {count}" if count else "nothing to translate"
        watcher(Progress(self.name, note=note, finished=True))
        return TranslatedDocument(content, list(rendering.findings), rendering.segments)

    def _render(self, rendering: Rendering) -> bytes:
        try:
            return self._format(self._content, rendering)
        except Malformed as error:
            where = f"{self.name}, {error.place}" if error.place else self.name
            raise InputError(f"{where}: {error}") from None
        except RecursionError:
            raise InputError(f"{self.name} is nested too deeply; flatten it") from None


def format_of(name: str) -> str:
    """The ending under which `FORMATS` has a file's format."""
    if (suffix := PurePath(name).suffix.lower()) not in FORMATS:
        raise InputError(f"{name}: unknown format; the name must end in {', '.join(FORMATS)}")
    return suffix


def _batches(texts: Sequence[Text]) -> Iterator[list[Text]]:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text.content)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
