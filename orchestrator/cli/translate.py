"""The `translate` command: standard input to standard output, line for line."""

import itertools
import sys

from orchestrator.api import Model
from orchestrator.data.text import decode_lines

_CHUNK_LINES = 1024


def translate_stream(model: Model, source: str, target: str, beam: int) -> None:
    model.translate([], source=source, target=target, beam=beam)  # refuse before waiting for input
    lines = decode_lines(sys.stdin.buffer, "standard input")
    while chunk := list(itertools.islice(lines, 1 if sys.stdin.isatty() else _CHUNK_LINES)):
        outputs = model.translate(chunk, source=source, target=target, beam=beam)
        sys.stdout.buffer.write("".join(f"{output}\n" for output in outputs).encode())
        sys.stdout.buffer.flush()
