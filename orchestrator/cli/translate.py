"""The `translate` command: a whole file, or standard input line for line."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Literal, Self

from orchestrator.cli.console import err, watching
from orchestrator.corpora.glossary import read_glossary
from orchestrator.corpora.readers.unreviewed import write_record
from orchestrator.documents.document import MAX_BYTES, Document, TranslatedDocument
from orchestrator.documents.paths import output_path
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.errors import InputError
from orchestrator.formats.lines import BLOCK_BYTES, line_batches
from orchestrator.languages import Direction
from orchestrator.memory.memory import Memory, recall
from orchestrator.memory.reading import ReviewedText
from orchestrator.store.files import replacing
from orchestrator.store.models import StoredModel
from orchestrator.text.confidence import Estimate, Origin
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.rules import TextRules
from orchestrator.text.warnings import TextWarning

_PO_KEYWORD = re.compile(r'msg(?:id|ctxt)\s+".*"\s*')
_ORIGINS: dict[Origin, str] = {
    "memory": "from the memory",
    "adapted": "with its help",
    "model": "by the model alone",
}
_UNCALIBRATED = "not calibrated, for want of validation text"
_PLACES = 10
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Settings:
    """The model, and how the command's options ask it to translate."""

    translator: Translator
    direction: Direction
    beam: int
    rules: TextRules
    memory: Memory

    @classmethod
    def of(
        cls,
        model: StoredModel,
        number: int | None,
        engine: Literal["ctranslate2", "torch"],
        source: str,
        target: str,
        beam: int,
        glossary: Path | None,
        patterns: Sequence[str],
        tm: Sequence[str],
    ) -> Self:
        translator = Translator.served(model, model.resolve(number), EnginePool(engine))
        direction = translator.lineage.direction(source, target)
        terms = read_glossary(glossary, direction) if glossary else ()
        rules, memory = TextRules(terms, tuple(patterns)), translator.memories[direction]
        if tm:
            with watching() as watch:
                text = ReviewedText.at(tm, (source, target), watch)
            for warning in text.warnings:
                err.print(f"warning: {warning}")
            memory = memory.plus(text.index())
        settings = cls(translator, direction, beam, rules, memory)
        settings.translate([])  # refuses a wrong beam before any input is read
        return settings

    def translate(self, texts: Sequence[Text]) -> list[TextTranslation]:
        ruled = [text._replace(rules=self.rules) for text in texts]
        return self.translator.translate_texts(ruled, self.direction, self.beam, memory=self.memory)


@dataclass(frozen=True)
class Reporting:
    """What to do with each translation's confidence."""

    as_json: bool
    min_confidence: float


def translate_file(
    settings: Settings, path: Path, wanted: Path | None, reporting: Reporting
) -> int:
    """Translate a file into `wanted` or beside itself, and return the number of warnings."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    known = partial(recall, settings.memory)
    document = Document(str(path), content, settings.direction, recall=known)
    output = output_path(path, wanted, settings.direction)
    with replacing(output.resolve()) as draft, watching() as watcher:
        try:
            draft.touch()  # an output that cannot be written fails before the work, not after
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}") from None
        result = document.translate(settings.translate, watcher, reporting.min_confidence)
        draft.write_bytes(result.content)
        if document.is_plain_text:  # which, beside its source, would pass for a parallel corpus
            write_record(output, result.content)
    for finding in result.warnings:
        err.print(f"warning: {path}, {finding}")
    _summarise(result)
    if reporting.as_json:
        for segment in result.segments:
            where = {"file": str(output), "place": segment.place, "source": segment.source}
            text = segment.translation if segment.is_used else segment.source
            _write_line(_as_json(text, segment.estimate, segment.warnings, segment.is_used, where))
    else:
        print(output)
    return len(result.warnings)


def _summarise(result: TranslatedDocument) -> None:
    """Say where the translations came from, and which need a person first."""
    origins = Counter(segment.estimate.origin for segment in result.segments if segment.is_used)
    if origins.keys() - {"model"}:
        err.print(", ".join(f"{origins[key]:,} {words}" for key, words in _ORIGINS.items()))
    if left := list(dict.fromkeys(s.place for s in result.segments if not s.is_used)):
        more = f" and {len(left) - _PLACES:,} more" if len(left) > _PLACES else ""
        err.print(
            f"under --min-confidence, and left untranslated: {', '.join(left[:_PLACES])}{more}"
        )
    if least_sure := result.least_sure():
        is_calibrated = all(segment.estimate.is_calibrated for segment in least_sure)
        err.print(f"Least sure{'' if is_calibrated else f' ({_UNCALIBRATED})'}:")
    for place, source, translation, estimate, *_ in least_sure:
        texts = (
            shorten(text, _SHOWN_CHARACTERS, placeholder="…") for text in (source, translation)
        )
        err.print(f"  {estimate.confidence:.2f}  {place}: {' → '.join(texts)}")


def translate_stream(settings: Settings, reporting: Reporting) -> int:
    """Translate standard input line for line, and return the number of warnings."""
    done = warnings = 0
    # A read returns what has come so far: many lines from a file, one from someone who types.
    arrivals = iter(lambda: os.read(sys.stdin.fileno(), BLOCK_BYTES), b"")
    for lines in line_batches(arrivals, "standard input"):
        if any(map(_PO_KEYWORD.fullmatch, lines)):
            raise InputError(
                "standard input is a PO file, which translating line by line would break; name "
                "the file instead: lingraft translate MODEL --from {} --to {} FILE.po".format(
                    *settings.direction
                )
            )
        results = settings.translate([Text(line) for line in lines])
        for number, (line, result) in enumerate(zip(lines, results, strict=True), start=done + 1):
            estimate = result.estimate
            assert estimate
            is_used = estimate.confidence >= reporting.min_confidence
            text = result.candidates[0] if is_used else line
            _write_line(
                _as_json(text, estimate, result.warnings, is_used) if reporting.as_json else text
            )
            for warning in result.warnings:
                err.print(f"warning: standard input, line {number}: {warning}")
            if not is_used:
                err.print(f"standard input, line {number}: left untranslated at {estimate}")
            warnings += len(result.warnings)
        sys.stdout.buffer.flush()
        done += len(lines)
    return warnings


def _as_json(
    text: str,
    estimate: Estimate,
    warnings: Sequence[TextWarning],
    is_used: bool,
    where: Mapping[str, str] = {},
) -> str:
    fields = {
        "text": text,
        "confidence": estimate.confidence,
        "origin": estimate.origin,
        "match": estimate.match,
        "calibrated": estimate.is_calibrated,
        "untranslated": not is_used,
        "warnings": [warning._asdict() | {"message": str(warning)} for warning in warnings],
    }
    return json.dumps(fields | dict(where), ensure_ascii=False)


def _write_line(line: str) -> None:
    sys.stdout.buffer.write(f"{line}\n".encode())
