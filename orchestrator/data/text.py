"""Lines of text, read and normalised in one way for training, scoring and translating."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from orchestrator.errors import InputError

# No-break and ideographic spaces carry meaning, so this is narrower than `\s`.
SPACES = " \t\n\r\v\f\x1c\x1d\x1e\x1f\x85\u2028\u2029\ufeff"
_SPACES = re.compile(f"[{SPACES}]+")


def normalize(text: str) -> str:
    """Compose accents, and turn each run of spaces, tabs and line separators into one space."""
    return _SPACES.sub(" ", unicodedata.normalize("NFC", text)).strip()


def decode_lines(lines: Iterable[bytes], name: str, first: int = 1) -> Iterator[str]:
    """The lines of a binary stream. Only a line feed ends a line, as for `wc -l`."""
    for number, line in enumerate(lines, start=first):
        try:
            text = line.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = None
        if text is None or "\0" in text:
            raise InputError(f"{name}, line {number}: not UTF-8 text; save it as UTF-8")
        yield text.rstrip("\r\n")
