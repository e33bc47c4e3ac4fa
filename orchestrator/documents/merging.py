"""Bringing a keyed file up to date in which a person has written, without touching their work.

The file is changed where it stands. Messages that it lacks are put in, and those that are still as
a model wrote them are renewed. All else stays: edits, comments, order and further keys.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrator.corpora.readers.records import Record, State
from orchestrator.documents.source import Edit, SourceText
from orchestrator.errors import InputError
from orchestrator.formats.keyed import Catalogue, Entry, NotValid

_TRAILING_COMMENT = re.compile(r"(?:[ \t]*(?:(?:#|//)[^\r\n]*|/\*.*?\*/|<!--.*?-->))?")
_WORD = re.compile(r"\w+")


class Merge:
    """An edited translation, `existing`, and the source that it is to catch up with."""

    def __init__(
        self, path: Path, existing: Catalogue, source: Catalogue, record: Record | None
    ) -> None:
        self._path, self._existing, self._source = path, existing, source
        self._text = SourceText(existing.text)
        self._held = {entry.path: entry for entry in existing.entries}
        known = record.messages if record else {}
        states = (record or Record(checksum="")).states(existing.texts, source.texts)
        # An empty message is a gap that a tool has left, unless a person emptied it.
        self.kept: dict[str, State] = {
            key: state
            for key, state in states.items()
            if state != "machine" and (existing.texts[key] or key in known)
        }
        self.outdated = [
            self._placed(existing.messages[key], "its source has changed since it was translated")
            for key, state in self.kept.items()
            if state == "stale" and known[key].state != "stale" and key in source.texts
        ]

    def not_needed(self) -> set[tuple[str, str]]:
        """The text and the context of each message of the source that a person has translated."""
        entries = self._source.messages.values()
        kept, others = (
            {(e.text or "", e.context) for e in entries if (e.key in self.kept) == is_kept}
            for is_kept in (True, False)
        )
        return kept - others

    def with_messages_of(self, translated: Catalogue) -> bytes:
        if not self._existing.entries:
            if set(_WORD.findall(self._existing.text)) <= set(_WORD.findall(translated.text)):
                return translated.encoded(translated.text)
            raise InputError(
                f"{self._path} has no message to put others beside; add one, or delete it"
            )
        expected = dict(self._existing.texts)
        edits = list(self._edits((), translated, expected))
        content = self._existing.encoded(self._text.edited(edits))
        self._check(content, expected)
        return content

    def _edits(
        self, group: tuple[str | int, ...], translated: Catalogue, expected: dict[str, str]
    ) -> Iterator[Edit]:
        """The edits in a group that both files have. They are noted in `expected`."""
        previous = self._existing.members[group][-1]
        for entry in translated.members.get(group, []):
            held, messages = self._held.get(entry.path), translated.messages_in(entry)
            previous = held or previous
            if not any(message.text for message in messages):
                continue
            if held and self._have_one_shape(held, entry, translated):
                yield from self._edits(entry.path, translated, expected)
                continue
            if held is None:
                yield self._insertion(previous, entry, translated)
            elif self._is_a_persons(held):
                if held.path in self._existing.members or entry.text is None:
                    problem = "it has other items than its source, and is left as it is"
                    self.outdated.append(self._placed(held, problem))
                continue
            elif not held.text or held.text != entry.text:
                yield self._replacement(held, entry, translated)
                for message in self._existing.messages_in(held):
                    expected.pop(message.key, None)
            expected |= {message.key: message.text or "" for message in messages}

    def _have_one_shape(self, held: Entry, entry: Entry, translated: Catalogue) -> bool:
        """Whether both are groups whose members pair up. Lists of two lengths do not."""
        old, new = self._existing.members.get(held.path), translated.members.get(entry.path)
        if not old or not new or old[0].is_in_list != new[0].is_in_list:
            return False
        return not new[0].is_in_list or len(old) == len(new)

    def _is_a_persons(self, held: Entry) -> bool:
        """Whether it holds a person's message, or what is no message, such as a reference."""
        if messages := self._existing.messages_in(held):
            return any(message.key in self.kept for message in messages)
        return bool(self._existing.text[slice(*held.value)].strip("{}[] \t\r\n"))

    def _replacement(self, held: Entry, entry: Entry, translated: Catalogue) -> Edit:
        has_values = all(side.text and side.value[0] < side.value[1] for side in (held, entry))
        old, new = (held.value, entry.value) if has_values else (held.span, entry.span)
        return Edit(*old, self._fitted(translated, entry, new, held))

    def _insertion(self, previous: Entry, entry: Entry, translated: Catalogue) -> Edit:
        text, end = self._existing.text, previous.span[1]
        before = _line_up_to(self._text.text, previous)
        if previous.separator and before.strip():  # the group is written on one line
            gap = " "
        else:
            gap = self._text.newline + re.sub(r"\S", " ", before)
        if not previous.separator and (comment := _TRAILING_COMMENT.match(text, end)):
            end = comment.end()
        written = self._fitted(translated, entry, entry.span, previous)
        return Edit(end, end, previous.separator + gap + written)

    def _fitted(
        self, translated: Catalogue, entry: Entry, span: tuple[int, int], neighbour: Entry
    ) -> str:
        """A part of `entry`, with the line ends and the indentation that `neighbour` has."""
        first, *rest = re.split(r"\r\n?|\n", translated.text[slice(*span)])
        if not rest:
            return first
        old = re.sub(r"\S", " ", _line_up_to(translated.text, entry))
        new = re.sub(r"\S", " ", _line_up_to(self._existing.text, neighbour))
        lines = (new + line.removeprefix(old) if line.strip() else line for line in rest)
        return self._text.newline.join([first, *lines])

    def _check(self, content: bytes, expected: Mapping[str, str]) -> None:
        """Read the result back. In YAML, an entry of one layout may not fit into another."""
        top = self._existing.language_key
        try:
            merged = Catalogue.parse(self._existing.ending, content, [top.key] if top else [])
        except NotValid:
            merged = None
        if not merged or merged.texts != expected:
            raise InputError(
                f"{self._path}: new messages do not fit into its layout; write it as its source "
                "is written, with a key on each line"
            )

    def _placed(self, entry: Entry, problem: str) -> str:
        return f"{self._path}, line {self._text.line(entry.span[0])}: {entry.context}: {problem}"


def _line_up_to(text: str, entry: Entry) -> str:
    """What stands before an entry on its line, or the last 200 characters of that."""
    start = entry.span[0]
    return re.split(r"[\r\n]", text[max(0, start - 200) : start])[-1]
