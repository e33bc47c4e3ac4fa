"""Java's `.properties`."""

import re
from collections.abc import Iterator

from translate.misc.quote import java_utf8_properties_encode, propertiesdecode

from orchestrator.formats.keyed.entries import Entry, NotValid, whole_characters

_LINE = re.compile(
    r"""(?<![^\r\n]) [ \t\f]*+
    (?: [\#!][^\r\n]*
      | (?P<key> (?:[^ \t\f\r\n=:\\] | \\\r\n | \\.)++ ) [ \t\f]*+ [=:]? [ \t\f]*+
        (?P<value> (?:[^\\\r\n] | \\\r\n | \\.)*+ ) )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:(?:\r\n?|\n)[ \t\f]*|(?P<kept>u[0-9A-Fa-f]{4}|[^uUN])|(?P<letter>.))")


def entries(text: str) -> Iterator[Entry]:
    for line in _LINE.finditer(text):
        if line["key"]:
            key, value = (_decoded(line[name], text, line.start()) for name in ("key", "value"))
            message = value.replace("''", "'") if _doubles_apostrophes(value) else value
            yield Entry((key,), (line.start("key"), line.end()), line.span("value"), message)


def written(message: str, source: str, is_ascii: bool) -> str:
    """A message as a value. `source` is the value that it replaces, as the file has it."""
    value = java_utf8_properties_encode(message)
    value = value.replace("'", "''") if _doubles_apostrophes(source) else value
    value = re.sub("^[ =:]", r"\\\g<0>", value)
    return re.sub(r"[^\0-\x7f]+", _as_escapes, value) if is_ascii else value


def _doubles_apostrophes(value: str) -> bool:
    """Whether a value is for `MessageFormat`, which drops an apostrophe that stands alone."""
    return bool(re.search(r"\{\d|''", value)) and "'" not in value.replace("''", "")


def _as_escapes(characters: re.Match[str]) -> str:
    units = characters[0].encode("utf-16-be").hex(" ", 2).upper().split()
    return "".join(f"\\u{unit}" for unit in units)


def _decoded(raw: str, text: str, offset: int) -> str:
    def simplified(escape: re.Match[str]) -> str:
        """Join continued lines, and drop the escapes that only the toolkit knows."""
        if escape["letter"] == "u":
            raise NotValid.at("\\u needs four hexadecimal digits; correct it", text, offset)
        return escape[0] if escape["kept"] else escape["letter"] or ""

    return whole_characters(propertiesdecode(_ESCAPE.sub(simplified, raw)), text, offset)
