"""A model, and how a caller wants it to translate into one language."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.corpora.glossary import read_glossary
from orchestrator.engines.translator import Translator
from orchestrator.errors import InputError
from orchestrator.languages import Direction, canonical, primary
from orchestrator.memory.memory import Memory
from orchestrator.memory.reading import ReviewedText
from orchestrator.progress import Watcher, unwatched
from orchestrator.store.files import fingerprint
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.rules import TextRules


@dataclass(frozen=True)
class Settings:
    """What files are translated with. Its `key` changes with all that may change a translation."""

    direction: Direction  # as files are to be labelled: `pt-BR`, though the model may say `pt`
    translate: Callable[[Sequence[Text]], Sequence[TextTranslation]]
    memory: Memory
    min_confidence: float
    key: str


@dataclass(frozen=True)
class Options:
    """The options of `lingraft translate` and of `Model.translate_file`."""

    beam: int
    glossary: Mapping[str, str] | str | Path | None
    protect: Sequence[str]
    tm: Sequence[str]
    min_confidence: float

    def settings(
        self,
        translator: Translator,
        version: int,
        source: str,
        targets: Sequence[str],
        warn: Callable[[str], None],
        watch: Watcher = unwatched,
    ) -> list[Settings]:
        """The settings for each target. A wrong option is refused before any input is read."""
        if not targets:
            raise InputError("name a language to translate into")
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"min_confidence must be from 0 to 1, not {self.min_confidence}")
        settings, glossaries, memories = {}, {}, {}
        for target in targets:
            direction = translator.lineage.direction(source, target)
            labels = Direction(canonical(source), canonical(target))
            reviewed = ReviewedText.at(self.tm, (source, target), watch) if self.tm else None
            for warning in reviewed.warnings if reviewed else ():
                warn(warning)
            terms = self._terms(direction)
            pairs = [(*u.pair, u.context, u.key) for u in reviewed.units] if reviewed else []
            glossaries[labels.target], memories[labels.target] = terms, pairs
            views = [view.key for view in translator.legs(direction)]
            key = fingerprint(version, views, direction, self.beam, self.protect, terms, pairs)
            memory = translator.memories[direction]
            memory = memory.plus(reviewed.index()) if reviewed else memory
            translate = _Translate(
                translator, direction, self.beam, TextRules(terms, tuple(self.protect)), memory
            )
            translate([])  # refuses a wrong beam
            settings[labels] = Settings(labels, translate, memory, self.min_confidence, key)
        _refuse_if_shared("the glossary", glossaries)
        _refuse_if_shared("the translation memory", memories)
        return list(settings.values())

    def _terms(self, direction: Direction) -> tuple[tuple[str, str], ...]:
        if isinstance(self.glossary, str | Path):
            return read_glossary(Path(self.glossary), direction)
        return tuple((self.glossary or {}).items())


@dataclass(frozen=True)
class _Translate:
    translator: Translator
    direction: Direction
    beam: int
    rules: TextRules
    memory: Memory

    def __call__(self, texts: Sequence[Text]) -> list[TextTranslation]:
        ruled = [text._replace(rules=self.rules) for text in texts]
        return self.translator.translate_texts(ruled, self.direction, self.beam, memory=self.memory)


def _refuse_if_shared(name: str, pairs_by_target: Mapping[str, Sequence[Sequence[str]]]) -> None:
    """A table that names no language would put its German into the French files too."""
    for (first, pairs), (second, others) in itertools.combinations(pairs_by_target.items(), 2):
        translates = any(pair[0] != pair[1] for pair in pairs)
        if translates and pairs == others and primary(first) != primary(second):
            raise InputError(
                f"{name} has the same translations for {first} and {second}; give it a column for "
                "each language, named in its first row, or translate into one language at a time"
            )
