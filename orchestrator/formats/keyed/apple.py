"""Apple's `.strings`."""

import re
from collections.abc import Iterator

from translate.misc.quote import propertiesdecode

from orchestrator.formats.keyed.entries import Entry, NotValid, whole_characters

_COMMENTS = r"(?:\s++|//[^\r\n]*+|/\*.*?\*/)*+"
_STRING = r'"(?:[^"\\]++|\\.)*+"|[\w$/:.-]++'
_GAP = re.compile(_COMMENTS, re.DOTALL)
_ENTRY = re.compile(
    rf"(?P<key>{_STRING})(?:{_COMMENTS}={_COMMENTS}(?P<value>{_STRING}))?{_COMMENTS};", re.DOTALL
)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


def entries(text: str) -> Iterator[Entry]:
    done = 0
    while (gap := _GAP.match(text, done)) and gap.end() < len(text):
        if not (entry := _ENTRY.match(text, gap.end())):
            problem = 'not an entry; write "key" = "text"; with \\" for a quote in the text'
            raise NotValid.at(problem, text, gap.end())
        key, message = (
            _decoded(raw, text, entry.start())
            for raw in (entry["key"], entry["value"] or entry["key"])
        )
        value = entry.span("value") if entry["value"] else (entry.end("key"),) * 2
        yield Entry((key,), entry.span(), value, message)
        done = entry.end()


def written(message: str, source: str) -> str:
    """A message as a value. `source` is the value that it replaces: none in `"Key";`."""
    quoted = f'"{message.translate(_ESCAPES)}"'
    return quoted if source else f" = {quoted}"


def _decoded(raw: str, text: str, offset: int) -> str:
    # The toolkit would take \N for the start of a character's name.
    raw = re.sub(r"\\(.)", lambda e: "N" if e[1] == "N" else e[0], raw)
    return whole_characters(propertiesdecode(raw[1:-1] if raw[0] == '"' else raw), text, offset)
