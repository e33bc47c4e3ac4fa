"""Lines of text, read and normalised in one way for training, scoring and translating."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from orchestrator.errors import InputError

MAX_LINE_BYTES = 10_000_000
BLOCK_BYTES = 2**16  # read at a time

# No-break and ideographic spaces carry meaning, so this is narrower than `\s`.
SPACES = " \t\n\r\v\f\x1c\x1d\x1e\x1f\x85\u2028\u2029\ufeff"
_SPACES = re.compile(f"[{SPACES}]+")


def normalize(text: str) -> str:
    """Compose accents, and turn each run of spaces, tabs and line separators into one space."""
    return _SPACES.sub(" ", unicodedata.normalize("NFC", text)).strip()


def line_batches(blocks: Iterable[bytes], name: str, end: bytes = b"\n") -> Iterator[list[str]]:
    """The lines that each block of a stream completes. Only `end` ends a line, as for `wc -l`."""
    rest, first = bytearray(), 1
    for block in blocks:
        rest += block
        lines: list[bytearray] = []
        if end in block:
            *lines, rest = rest.split(end)
        if len(lines[0] if lines else rest) > MAX_LINE_BYTES:
            raise InputError(
                f"{name}, line {first}: over {MAX_LINE_BYTES:,} bytes long; "
                "put each sentence or paragraph on a line of its own"
            )
        yield [_decoded(line, name, number) for number, line in enumerate(lines, start=first)]
        first += len(lines)
    if rest:
        yield [_decoded(rest, name, first)]


def _decoded(line: bytearray, name: str, number: int) -> str:
    try:
        text = line.decode()
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{name}, line {number}: not UTF-8 text; save it as UTF-8")
    return text.removeprefix("\ufeff").rstrip("\r\n")
