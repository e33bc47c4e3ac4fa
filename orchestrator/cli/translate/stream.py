"""Translating standard input line for line."""

import os
import re
import sys

from orchestrator.cli.console import err
from orchestrator.cli.translate.json_lines import as_json_line, write_line
from orchestrator.documents.settings import Settings
from orchestrator.errors import InputError
from orchestrator.formats.lines import BLOCK_BYTES, line_batches
from orchestrator.text.layer import Text

_PO_KEYWORD = re.compile(r'msg(?:id|ctxt)\s+".*"\s*')


def translate_stream(settings: Settings, as_json: bool) -> int:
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
            is_used = estimate.confidence >= settings.min_confidence
            text = result.candidates[0] if is_used else line
            write_line(as_json_line(text, estimate, result.warnings, is_used) if as_json else text)
            for warning in result.warnings:
                err.print(f"warning: standard input, line {number}: {warning}")
            if not is_used:
                err.print(f"standard input, line {number}: left untranslated at {estimate}")
            warnings += len(result.warnings)
        sys.stdout.buffer.flush()
        done += len(lines)
    return warnings
