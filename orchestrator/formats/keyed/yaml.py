"""Messages in YAML, as Rails and Symfony keep them."""

import re
import sys
from collections.abc import Iterator
from typing import Any

import yaml

from orchestrator.formats.keyed.entries import Entry, NotValid, whole_characters

MAX_CHARACTERS = 2_000_000

_RESOLVER = yaml.resolver.Resolver()
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*+\s*+)*+")
_SYMBOL = re.compile(r":\w+")  # Ruby's, which names another message or a part of a date

_Event = Any


class _Loader(yaml.SafeLoader):
    """Also takes Ruby's symbols in a list on one line, as in `order: [:day, :month]`."""

    def check_value(self) -> bool:
        return not self._is_at_symbol() and bool(super().check_value())

    def check_plain(self) -> bool:
        return self._is_at_symbol() or bool(super().check_plain())

    def _is_at_symbol(self) -> bool:
        follows_gap = self.buffer[self.pointer - 1] in " \t\r\n[,"
        return follows_gap and bool(_SYMBOL.match(self.buffer, self.pointer))


def entries(text: str) -> list[Entry]:
    if len(text) > MAX_CHARACTERS:
        raise NotValid(f"it has over {MAX_CHARACTERS:,} characters; split it", 1)
    try:  # as events, in which an alias is not expanded
        events = list(yaml.parse(text, _Loader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise NotValid(f"not valid YAML ({error.problem}); correct it", line) from None
    except yaml.reader.ReaderError as error:
        raise NotValid.at("a control character; delete it", text, error.position) from None
    documents = [event for event in events if isinstance(event, yaml.DocumentStartEvent)]
    if len(documents) > 1:
        start = _start(documents[1])
        raise NotValid.at("a second YAML document starts; give it a file of its own", text, start)
    if not documents or not isinstance(events[2], yaml.CollectionStartEvent):
        return []
    return _members(text, events[2], iter(events[3:]), ())[0]


def written(message: str, entry: Entry, source: str, newline: str) -> str:
    """A message in the style of `source`, the value that it replaces, where that can hold it."""
    if source[0] in "|>":
        return _as_block(message, entry.text or "", source, newline)
    style = '"' if "\n" in message else source[0] if source[0] in "'\"" else None
    # As the item of a list, it is quoted just where a value in its group must be.
    item = yaml.safe_dump(
        [message],
        default_style=style,
        default_flow_style=bool(entry.separator),
        allow_unicode=True,
        width=sys.maxsize,
    )
    return item[1:-2] if entry.separator else item[2:-1]


def _as_block(message: str, old_message: str, source: str, newline: str) -> str:
    header, *lines = re.split(r"\r\n?|\n", source)
    indent = " " * (_indent_of(lines) - _indent_of(old_message.split("\n")))
    if "\n" in message:  # which a folded block would turn into a space
        header = "|" + header[1:]
    return newline.join([header, *(line and indent + line for line in message.split("\n"))])


def _indent_of(lines: list[str]) -> int:
    return next(len(line) - len(line.lstrip(" ")) for line in lines if line.strip())


def _members(
    text: str, opening: _Event, events: Iterator[_Event], path: tuple[str | int, ...]
) -> tuple[list[Entry], int]:
    """The entries of the mapping or list that `opening` starts, and the offset of its end."""
    found: list[Entry] = []
    end, count, separator = _start(opening), 0, "," if opening.flow_style else ""
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        key: str | int = count
        start = _start(event)
        if isinstance(opening, yaml.MappingStartEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise NotValid.at("this key is not plain text; write it out", text, start)
            key, event = event.value, next(events)
        inner: list[Entry] = []
        value_start, message = _start(event), None
        if isinstance(event, yaml.CollectionStartEvent):
            inner, end = _members(text, event, events, (*path, key))
        else:
            raw = text[value_start : _end(event)].rstrip()
            end = value_start + len(raw)
            if isinstance(event, yaml.ScalarEvent):
                properties = _ANCHOR_AND_TAG.match(raw)
                value_start += properties.end() if properties else 0
                message = _message(event)
                message = message and whole_characters(message, text, start)
        found += [Entry((*path, key), (start, end), (value_start, end), message, separator), *inner]
        count += 1
    return found, _end(event) if opening.flow_style else end


def _message(scalar: _Event) -> str | None:
    """A scalar's text, if it is text. Null is a missing translation."""
    tag = scalar.tag
    if tag in (None, "!"):
        is_plain = not scalar.style
        tag = _RESOLVER.resolve(yaml.ScalarNode, scalar.value, (is_plain, not is_plain))
    kind = tag.rpartition(":")[2]
    # YAML 1.1 reads `Yes` and `Off` as truth values, but among messages they are words.
    is_word = kind == "bool" and scalar.value.lower() not in ("true", "false")
    if not (kind == "str" or is_word) or (not scalar.style and _SYMBOL.fullmatch(scalar.value)):
        return "" if kind == "null" else None
    return str(scalar.value.rstrip() if scalar.style in ("|", ">") else scalar.value)


def _start(event: _Event) -> int:
    return int(event.start_mark.index)


def _end(event: _Event) -> int:
    return int(event.end_mark.index)
