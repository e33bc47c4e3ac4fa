"""The `translate` command: a whole file, or standard input line for line."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from orchestrator.cli.console import err, watching
from orchestrator.corpora.glossary import read_glossary
from orchestrator.corpora.readers.unreviewed import write_record
from orchestrator.documents.document import MAX_BYTES, Document
from orchestrator.documents.paths import output_path
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.errors import InputError
from orchestrator.formats.lines import BLOCK_BYTES, line_batches
from orchestrator.languages import Direction
from orchestrator.store.files import replacing
from orchestrator.store.models import StoredModel
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.rules import TextRules

_PO_KEYWORD = re.compile(r'msg(?:id|ctxt)\s+".*"\s*')


@dataclass(frozen=True)
class Settings:
    """The model, and how the command's options ask it to translate."""

    translator: Translator
    direction: Direction
    beam: int
    rules: TextRules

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
    ) -> Self:
        translator = Translator.of(model, model.resolve(number), EnginePool(engine))
        direction = translator.lineage.direction(source, target)
        terms = read_glossary(glossary, direction) if glossary else ()
        settings = cls(translator, direction, beam, TextRules(terms, tuple(patterns)))
        settings.translate([])  # refuses a wrong beam before any input is read
        return settings

    def translate(self, texts: Sequence[Text]) -> list[TextTranslation]:
        ruled = [text._replace(rules=self.rules) for text in texts]
        return self.translator.translate_texts(ruled, self.direction, self.beam)


def translate_file(settings: Settings, path: Path, wanted: Path | None) -> int:
    """Translate a file into `wanted` or beside itself, and return the number of warnings."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    document = Document(str(path), content, settings.direction)
    output = output_path(path, wanted, settings.direction)
    with replacing(output.resolve()) as draft, watching() as watcher:
        try:
            draft.touch()  # an output that cannot be written fails before the work, not after
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}") from None
        translated, findings = document.translate(settings.translate, watcher)
        draft.write_bytes(translated)
        if document.is_plain_text:  # which, beside its source, would pass for a parallel corpus
            write_record(output, translated)
    for finding in findings:
        err.print(f"warning: {path}, {finding}")
    print(output)
    return len(findings)


def translate_stream(settings: Settings) -> int:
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
        sys.stdout.buffer.write("".join(f"{r.candidates[0]}\n" for r in results).encode())
        sys.stdout.buffer.flush()
        for number, result in enumerate(results, start=done + 1):
            for warning in result.warnings:
                err.print(f"warning: standard input, line {number}: {warning}")
            warnings += len(result.warnings)
        done += len(lines)
    return warnings
