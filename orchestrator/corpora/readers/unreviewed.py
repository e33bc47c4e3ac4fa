"""Translations that no person has confirmed, which readers leave out."""

import hashlib
from collections import Counter
from pathlib import Path

from orchestrator.corpora.readers.files import opened
from orchestrator.languages import Pair


class Unreviewed(str):
    """An empty side in place of an unconfirmed translation. `mark` is what its file says of it.

    Being empty, it is unusable even to a caller that does not ask for the reason.
    """

    mark: str


def unless_marked(translation: str, mark: str | None) -> str:
    """The translation, or `Unreviewed` if there is one and it has a mark against it."""
    if not (mark and translation.strip()):
        return translation
    side = Unreviewed()
    side.mark = mark
    return side


def unreviewed_mark(pair: Pair) -> str | None:
    """Why a reader left out a side of this pair, if it did."""
    return next((side.mark for side in pair if isinstance(side, Unreviewed)), None)


def unreviewed_warning(marks: Counter[str], read: int) -> str:
    """Tell the user how many of the `read` pairs were left out for each mark, and the remedy."""
    listed = ", ".join(f"{count:,} {mark}" for mark, count in marks.most_common())
    return (
        f"{marks.total():,} of {read:,} pairs are left out as unreviewed ({listed}); "
        "to use them, have them reviewed and the marks cleared"
    )


def _record_of(path: Path) -> Path:
    """The hidden file beside machine-translated plain text, which has no place for a mark."""
    path = path.resolve()
    return path.with_name(f".{path.name}.unreviewed")


def write_record(path: Path, content: bytes) -> None:
    """Mark `path` as unreviewed for as long as it holds `content`."""
    _record_of(path).write_bytes(f"{hashlib.sha256(content).hexdigest()}\n".encode())


def recorded_mark(path: Path) -> str | None:
    """The mark of a plain text that nobody has changed since a model wrote it."""
    if not (record := _record_of(path)).is_file():
        return None
    with opened(record) as recorded, opened(path) as text:
        digest = hashlib.file_digest(text, "sha256")
        is_unchanged = recorded.readline().strip() == digest.hexdigest().encode()
    return f"machine-translated, says {record.name}" if is_unchanged else None
