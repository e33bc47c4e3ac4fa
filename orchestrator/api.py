"""Translating from Python."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from orchestrator.documents.results import TranslatedFile
from orchestrator.errors import InputError
from orchestrator.store.models import Store, StoredModel
from orchestrator.text.warnings import TextWarning

if TYPE_CHECKING:
    from orchestrator.memory.index import Index
    from orchestrator.text.layer import TextTranslation

logger = logging.getLogger("orchestrator")

Paths = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Translation:
    """A translated text. It unpacks as `text, warnings`."""

    text: str
    warnings: list[TextWarning]
    confidence: float  # from 0 to 1: an estimate of its chrF
    origin: Literal["memory", "adapted", "model"]
    match: int | None  # the percentage of the nearest match, if the memory had a part in it
    is_calibrated: bool  # if not, confidences rank translations, but their level is a guess

    @classmethod
    def of(cls, result: "TextTranslation") -> Self:
        assert result.estimate
        return cls(result.candidates[0], list(result.warnings), *result.estimate)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.text, self.warnings))


class Model:
    """One version of a model. Get one from `load`."""

    def __init__(
        self, stored: StoredModel, version: int, engine: Literal["ctranslate2", "torch"]
    ) -> None:
        # Imported here so that `import orchestrator`, and with it every command, starts quickly.
        from orchestrator.engines.pool import EnginePool
        from orchestrator.engines.translator import Translator

        self._translator = Translator.served(stored, version, EnginePool(engine))
        self._stored = stored
        self._last_tm: tuple[object, Index] | None = None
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
        tm: Paths = (),
    ) -> list[str]:
        """One translation for each text, with its line breaks. Warnings are logged."""
        results = self.translate_with_warnings(
            texts,
            source=source,
            target=target,
            beam=beam,
            glossary=glossary,
            protect=protect,
            tm=tm,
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
        tm: Paths = (),
        context: str = "",
    ) -> list[Translation]:
        """Each translation with what it could not keep, and how far it can be trusted.

        `glossary` maps terms to their translations, or names a TSV, CSV or TBX file. `protect` has
        regular expressions for text to keep as written. `tm` names reviewed translations, which
        go before the version's own memory; where they disagree, `context` chooses.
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
        rules, memory = TextRules(terms, tuple(protect)), self._translator.memories[direction]
        if tm:
            memory = memory.plus(self._index_of(tm, (source, target)))
        results = self._translator.translate_texts(
            [Text(text, format, rules, context) for text in texts], direction, beam, memory=memory
        )
        return list(map(Translation.of, results))

    def translate_file(
        self,
        paths: Paths,
        *,
        source: str,
        target: str | Sequence[str],
        output: str | Path | None = None,
        beam: int = 4,
        glossary: Mapping[str, str] | str | Path | None = None,
        protect: Sequence[str] = (),
        tm: Paths = (),
        min_confidence: float = 0,
    ) -> list[TranslatedFile]:
        """Translate files, folders or globs into one language or several, as the command does.

        There is a result for each file and language. One file for one language raises its
        `InputError`. Among several, a bad one is logged and has the status `failed`.
        """
        from orchestrator.documents.project import translate_paths
        from orchestrator.documents.settings import Options

        if isinstance(protect, str):
            raise InputError("protect must be a list, not one string")
        given, memories = _listed(paths), _listed(tm)
        targets = target.replace(",", " ").split() if isinstance(target, str) else target
        settings = Options(beam, glossary, list(protect), memories, min_confidence).settings(
            self._translator, self.version, source, targets, logger.warning
        )
        results = list(translate_paths(given, Path(output) if output else None, settings))
        for failure in dict.fromkeys(r.reason for r in results if r.status == "failed"):
            logger.error("%s", failure)
        return results

    def export(
        self,
        folder: str | Path,
        *,
        source: str,
        target: str,
        format: Literal["transformers", "ctranslate2", "peft"] = "transformers",
    ) -> Path:
        """Write one direction into a new folder that works without Lingraft, and return that.

        The ways in which it differs from what is served are logged as warnings.
        """
        from orchestrator.export.folders import export

        if format not in ("transformers", "ctranslate2", "peft"):
            raise InputError(f"format must be transformers, ctranslate2 or peft, not {format!r}")
        for warning in export(self._stored, self.version, source, target, format, Path(folder)):
            logger.warning("%s", warning)
        return Path(folder)

    def _index_of(self, tm: Paths, languages: tuple[str, str]) -> "Index":
        """The files are read again only if they differ from those of the call before."""
        from orchestrator.memory.reading import ReviewedText, signature

        paths = _listed(tm)
        key = signature(paths, languages)
        if not self._last_tm or self._last_tm[0] != key:
            text = ReviewedText.at(paths, languages)
            for warning in text.warnings:
                logger.warning("%s", warning)
            self._last_tm = key, text.index()
        return self._last_tm[1]


def _listed(paths: Paths) -> list[str]:
    return [str(paths)] if isinstance(paths, str | Path) else list(map(str, paths))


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
