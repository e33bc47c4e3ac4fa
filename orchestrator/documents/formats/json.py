"""JSON message catalogues, and Flutter's ARB. Values are translated; keys are not."""

import json
import re
from collections.abc import Iterator

from orchestrator.documents.messages import Messages
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText

_STRING = re.compile(r'(?<!\\)("(?:[^"\\]++|\\.)*+")(\s*:)?')
_SURROGATE = re.compile("[\ud800-\udfff]")
# Browser extensions and FormatJS give each message an object, with notes for translators in it.
_MESSAGE_KEYS = {"message", "defaultMessage"}
_NOTE_KEYS = {"description", "placeholders", "id"}


def render(source: SourceText, rendering: Rendering) -> str:
    try:  # an object becomes a tuple of pairs, which keeps repeated keys
        root = json.loads(source.text, object_pairs_hook=tuple, parse_int=float)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON, which has no comments or trailing commas ({error.msg})"
        raise Malformed(problem, error.lineno) from None
    has_notes = isinstance(root, tuple) and all(_is_annotated(value) for _, value in root)
    is_escaped = source.text.isascii() and bool(re.search(r"\\u(?!00[0-7])", source.text))
    literals = (match for match in _STRING.finditer(source.text) if not match[2])
    edits = []
    for literal, (keys, value) in zip(literals, _strings(root, ()), strict=True):
        line = source.line(literal.start())
        if _SURROGATE.search(value):
            raise Malformed("a \\u escape is half of a character; correct it", line)
        if keys == ("@@locale",) and not rendering.is_target(value):
            if not rendering.may_be_source(value):
                raise Malformed(f"its @@locale is {value}; correct that, or the source", line)
            locale = rendering.direction.target.replace("-", "_")
            edits.append(Edit(*literal.span(), json.dumps(locale)))
        is_metadata = any(key.startswith("@") or key == "$schema" for key in keys)
        if is_metadata or (has_notes and keys[1] in _NOTE_KEYS):
            continue
        with rendering.at(line):
            if (
                translated := Messages(rendering).translate(value, context=".".join(keys))
            ) != value:
                edits.append(Edit(*literal.span(), json.dumps(translated, ensure_ascii=is_escaped)))
    return source.edited(edits)


def _strings(node: object, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each string in the file's order, with the keys that lead to it."""
    if isinstance(node, str):
        yield keys, node
    elif isinstance(node, list):
        for item in node:
            yield from _strings(item, keys)
    elif isinstance(node, tuple):
        for key, value in node:
            yield from _strings(value, (*keys, key))


def _is_annotated(node: object) -> bool:
    keys = {key for key, _ in node} if isinstance(node, tuple) else set()
    return bool(keys & _MESSAGE_KEYS) and keys <= _MESSAGE_KEYS | _NOTE_KEYS
