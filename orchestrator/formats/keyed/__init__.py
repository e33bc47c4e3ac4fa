"""Keyed formats: a file holds one language, and each message in it has a key.

Translating a file, adding to an edited translation and reading two files as a corpus all start
from a `Catalogue`. To add a format, write a function that yields the `Entry`s of a text, and give
its ending a line in `PARSERS`. `properties.py` is a short example. That makes it a corpus format.
To translate it too, see `documents/formats/__init__.py`.

translate-toolkit reads these formats too, but keeps no offsets and writes a file in its own
layout. So the entries are found here, and the toolkit supplies the formats' escapes.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from babel import localedata

from orchestrator.errors import InputError
from orchestrator.formats.keyed import android, apple, json, properties, yaml
from orchestrator.formats.keyed.entries import Entry, NotValid
from orchestrator.languages import closest, is_language

__all__ = ["MAX_BYTES", "PARSERS", "YAML", "Catalogue", "Entry", "NotValid", "may_be_keyed"]

MAX_BYTES = 50_000_000  # a catalogue is parsed whole
YAML = (".yml", ".yaml")

PARSERS: dict[str, Callable[[str], Iterable[Entry]]] = {
    ".json": json.entries,
    ".arb": json.entries,
    ".xml": android.entries,
    ".strings": apple.entries,
    ".properties": properties.entries,
    ".yml": yaml.entries,
    ".yaml": yaml.entries,
}

_BOM = "\ufeff"
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}  # as in old Xcode


@dataclass(frozen=True)
class Catalogue:
    """A keyed file. In `entries`, a group comes before its members.

    `language_key` is the one key that a Rails file has at its top. It is no part of any path.
    """

    ending: str
    text: str
    entries: list[Entry]
    language_key: Entry | None
    encoding: str
    byte_order_mark: str

    @classmethod
    def parse(cls, ending: str, content: bytes, languages: Sequence[str]) -> Self:
        """Raises `NotValid`. `languages` are those that the caller works with."""
        encoding = _UTF_16.get(content[:2], "utf-8")
        try:  # in UTF-8, NUL is a sign of UTF-16 without its byte order mark
            checked = content.replace(b"\0", b"\xff") if encoding == "utf-8" else content
            text = checked.decode(encoding)
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise NotValid("not UTF-8 text; save it as UTF-8", line) from None
        mark, text = _BOM if text.startswith(_BOM) else "", text.removeprefix(_BOM)
        try:
            entries = list(PARSERS[ending](text)) if text.strip() else []
        except RecursionError:
            raise NotValid("it is nested too deeply; flatten it", 1) from None
        language_key = _language_key(entries, languages) if ending in YAML else None
        if language_key:
            entries = [entry._replace(path=entry.path[1:]) for entry in entries[1:]]
        return cls(ending, text, entries, language_key, encoding, mark)

    @classmethod
    def of_file(cls, name: object, ending: str, content: bytes, languages: Sequence[str]) -> Self:
        """As `parse`, but a fault is an `InputError` that starts with the file's `name`."""
        if len(content) > MAX_BYTES:
            raise InputError(f"{name} has over {MAX_BYTES:,} bytes; split it")
        try:
            return cls.parse(ending, content, languages)
        except NotValid as error:
            raise InputError(f"{name}, line {error.line}: {error}") from None

    @cached_property
    def messages(self) -> dict[str, Entry]:
        """The entries that have text, by key. Of two with one key the last counts, as in Java."""
        return {entry.key: entry for entry in self.entries if entry.text is not None}

    @cached_property
    def texts(self) -> dict[str, str]:
        return {key: entry.text or "" for key, entry in self.messages.items()}

    @cached_property
    def members(self) -> dict[tuple[str | int, ...], list[Entry]]:
        """The entries of each group, by its path. Those at the top of the file are under `()`."""
        members: dict[tuple[str | int, ...], list[Entry]] = {}
        for entry in self.entries:
            members.setdefault(entry.path[:-1], []).append(entry)
        return members

    def messages_in(self, entry: Entry) -> list[Entry]:
        """The entry if it is a message, or else those in it at any depth."""
        if entry.text is not None:
            return [entry]
        members = self.members.get(entry.path, [])
        return [message for member in members for message in self.messages_in(member)]

    def encoded(self, text: str) -> bytes:
        """Another text, in the encoding of this file."""
        return (self.byte_order_mark + text).encode(self.encoding)


def may_be_keyed(ending: str, head: bytes) -> bool:
    """Whether a file that begins so may hold messages. Most XML does not, nor does JSON Lines."""
    text = head.decode(_UTF_16.get(head[:2], "utf-8"), "replace").removeprefix(_BOM)
    if ending == ".xml":
        return "<resources" in text
    if ending == ".json":
        return text.lstrip().startswith("{") and not re.search(r"\}\s*[\r\n]\{", text)
    return ending in PARSERS


def _language_key(entries: list[Entry], languages: Sequence[str]) -> Entry | None:
    top = [entry for entry in entries if len(entry.path) == 1]
    if len(top) != 1 or top[0].text:
        return None
    code = top[0].key
    # Too many words are three-letter codes (`app`, `nav`) for all of them to count.
    is_usual = bool(re.fullmatch(r"[a-z]{2}(?:[-_]\w+)*", code)) or localedata.exists(code)
    is_wanted = any(closest(language, [code]) for language in languages)
    return top[0] if is_wanted or (is_usual and is_language(code)) else None
