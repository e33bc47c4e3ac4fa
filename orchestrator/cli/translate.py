"""The `translate` command: standard input to standard output, line for line."""

import os
import sys
from collections.abc import Iterator

from orchestrator.api import Model
from orchestrator.data.text import decode_lines

_BLOCK_BYTES = 2**16


def translate_stream(model: Model, source: str, target: str, beam: int) -> None:
    model.translate([], source=source, target=target, beam=beam)  # refuse before waiting for input
    done = 0
    for chunk in _arrivals():
        lines = list(decode_lines(chunk, "standard input", first=done + 1))
        outputs = model.translate(lines, source=source, target=target, beam=beam)
        sys.stdout.buffer.write("".join(f"{output}\n" for output in outputs).encode())
        sys.stdout.buffer.flush()
        done += len(lines)


def _arrivals() -> Iterator[list[bytes]]:
    """The whole lines that have come so far: many from a file, one from someone who types."""
    rest = b""
    while block := os.read(sys.stdin.fileno(), _BLOCK_BYTES):
        *lines, rest = (rest + block).split(b"\n")
        yield lines
    if rest:
        yield [rest]
