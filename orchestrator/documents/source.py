"""A file's own text. Translations are spliced into it, so that all the rest stays as written."""

import bisect
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from orchestrator.documents.rendering import Malformed, Rendering

BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n?|\n")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class SourceText:
    """A file's text, without its byte order mark. `newline` is its first line end."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.line_starts = [0, *(match.end() for match in _LINE_END.finditer(text))]
        self.newline = match[0] if (match := _LINE_END.search(text)) else "\n"

    def line(self, offset: int) -> int:
        return bisect.bisect_right(self.line_starts, offset)

    def edited(self, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
        """`text[start:end]` with edits that do not overlap. Insertions at one place keep order."""
        parts = []
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            parts += [self.text[start : edit.start], edit.text]
            start = edit.end
        return "".join(parts) + self.text[start:end]


def textual(render: Callable[[SourceText, Rendering], str]) -> Callable[[bytes, Rendering], bytes]:
    """Make a format for UTF-8 files out of a function on their text."""

    def render_bytes(content: bytes, rendering: Rendering) -> bytes:
        try:
            text = content.replace(b"\0", b"\xff").decode()  # NUL is a sign of UTF-16
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise Malformed("not UTF-8 text; save it as UTF-8", line) from None
        mark = BOM if text.startswith(BOM) else ""
        return (mark + render(SourceText(text.removeprefix(BOM)), rendering)).encode()

    return render_bytes
