"""JSON message catalogues."""

import json
import re
from collections.abc import Iterator

from orchestrator.formats.keyed.entries import Entry, NotValid, whole_characters

_DECODER = json.JSONDecoder(parse_int=float)
_GAP = re.compile(r"[\s,:]*")
# Browser extensions and FormatJS give each message an object, with notes for translators in it.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_NOTE_KEYS = {"description", "placeholders", "id"}


def load(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON, which has no comments or trailing commas ({error.msg})"
        raise NotValid(problem, error.lineno) from None
    except ValueError:
        raise NotValid("a number has too many digits; put it in quotes", 1) from None


def entries(text: str) -> Iterator[Entry]:
    root = load(text)
    has_notes = isinstance(root, dict) and all(map(_is_annotated, root.values()))
    found = _members(text, _next(text, 0), ())[0] if isinstance(root, dict | list) else []
    for entry in found:
        is_metadata = any(str(key).startswith("@") or key == "$schema" for key in entry.path)
        is_note = has_notes and bool(_NOTE_KEYS.intersection(entry.path[1:2]))
        yield entry._replace(text=None) if is_metadata or is_note else entry


def _members(text: str, opening: int, path: tuple[str | int, ...]) -> tuple[list[Entry], int]:
    """The entries in the object or array that starts at `opening`, and the offset of its end."""
    found: list[Entry] = []
    start, count = _next(text, opening + 1), 0
    while text[start] not in "}]":
        key, value_start = count, start
        if text[opening] == "{":
            key, key_end = _DECODER.raw_decode(text, start)
            value_start = _next(text, key_end)
        inner: list[Entry] = []
        message = None
        if text[value_start] in "{[":
            inner, end = _members(text, value_start, (*path, key))
        else:
            value, end = _DECODER.raw_decode(text, value_start)
            if value is None or isinstance(value, str):  # null is a missing translation
                message = whole_characters(value or "", text, start)
        found += [Entry((*path, key), (start, end), (value_start, end), message, ","), *inner]
        start, count = _next(text, end), count + 1
    return found, start + 1


def _next(text: str, offset: int) -> int:
    gap = _GAP.match(text, offset)
    assert gap
    return gap.end()


def _is_annotated(node: object) -> bool:
    keys = set(node) if isinstance(node, dict) else set()
    return bool(keys & _MESSAGE_KEYS) and keys <= _MESSAGE_KEYS | _NOTE_KEYS
