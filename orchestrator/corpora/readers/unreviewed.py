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


def record_path(path: Path) -> Path:
    """The hidden file beside a translated file. `records.py` says what it holds."""
    path = path.resolve()
    return path.with_name(f".{path.name}.unreviewed")


def recorded_mark(path: Path) -> str | None:
    """The mark of a plain text that nobody has changed since a model wrote it."""
    if not (record := record_path(path)).is_file():
        return None
    with opened(record) as recorded, opened(path) as text:
        digest = hashlib.file_digest(text, "sha256")
        is_unchanged = recorded.readline().strip() == digest.hexdigest().encode()
    return f"machine-translated, says {record.name}" if is_unchanged else None
