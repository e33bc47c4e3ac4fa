"""The hidden file beside each translated file, which says what in it a model wrote.

Its first line is the checksum that `recorded_mark` reads, and the rest is JSON.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from orchestrator.corpora.readers.unreviewed import record_path
from orchestrator.errors import InputError
from orchestrator.store.files import write_atomically

State = Literal[
    "machine",  # as a model wrote it
    "moved",  # as a model wrote it, but a person has put it under another key
    "edited",  # a person's
    "stale",  # a person's, for a source that has changed since
]

MERGED = "merged"  # in place of the checksum of a file in which there is a person's work too


class RecordedMessage(NamedTuple):
    """A message of a keyed file when it was last seen. `source` and `text` are digests."""

    state: State
    source: str
    text: str


class Record(BaseModel):
    checksum: str
    source_language: str = ""
    languages: list[str] = []  # that the file was translated into
    source_checksum: str = ""
    messages: dict[str, RecordedMessage] = {}
    translations: dict[str, Any] = {}  # kept for the next run, by a digest of text and settings

    @classmethod
    def beside(cls, path: Path) -> Self | None:
        if not (record := record_path(path)).is_file():
            return None
        try:
            checksum, _, details = record.read_text("utf-8").partition("\n")
            if not re.fullmatch(rf"[0-9a-f]{{64}}|{MERGED}", checksum):
                raise ValueError(checksum)
            return cls(checksum=checksum, **json.loads(details.strip() or "{}"))
        except (ValueError, TypeError, ValidationError):
            raise InputError(
                f"{record} is damaged; restore it, or delete it if all of {path.name} is reviewed"
            ) from None

    def write_beside(self, path: Path) -> None:
        details = _entry_a_line(self.model_dump(exclude={"checksum"}, exclude_defaults=True))
        content, record = f"{self.checksum}\n{details}\n".encode(), record_path(path)
        if not record.is_file() or record.read_bytes() != content:
            write_atomically(record, content)

    def states(
        self, texts: Mapping[str, str], sources: Mapping[str, str] | None
    ) -> dict[str, State]:
        """Who wrote each of a file's `texts`. Without `sources`, none is taken to have changed."""
        digests = {key: digest(text) for key, text in texts.items()}
        moved = {
            message.text
            for key, message in self.messages.items()
            if message.state in ("machine", "moved") and digests.get(key) != message.text
        }
        states: dict[str, State] = {}
        for key, text in digests.items():
            known = self.messages.get(key)
            if known and known.text == text and known.state != "edited":
                states[key] = known.state
            elif text in moved and not (known and known.text == text):
                states[key] = "moved"
            elif known and sources is not None and known.source != digest(sources.get(key, "")):
                states[key] = "stale"
            else:
                states[key] = "edited"
        return states


def digest(text: str) -> str:
    return checksum_of(text.encode())[:16]


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _entry_a_line(data: object) -> str:
    """JSON in which a changed message is one changed line, for version control."""
    if not isinstance(data, dict):
        return json.dumps(data, ensure_ascii=False)
    lines = (f"{json.dumps(key)}: {_entry_a_line(value)}" for key, value in data.items())
    return "{\n" + ",\n".join(lines) + "\n}"
