"""Translations that no person has confirmed, which readers leave out."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from orchestrator.corpora.readers.files import opened
from orchestrator.formats.xliff import xliff_mark
from orchestrator.languages import Pair

# What a failed formula leaves in a cell. Spreadsheets translate these, and all but the one for
# "not available" end in ! or ?.
_CELL_ERROR = re.compile(
    r"#(?:[¡¿]?[^\W\d_][\w/. ]{1,20}[!?]|\w/\w|NV|SAKNAS|YOK|HIÁNYZIK|NENÍ_K_DISPOZICI)|Err:\d{3}"
)
_STATUS_COLUMN = re.compile(
    r"(?:is[ _-]?)?(?:(?P<doubt>fuzzy|draft|needs[ _-]?(?:review|editing|work))"
    r"|(?P<approval>approved|reviewed|confirmed|verified))"
    r"|(?:(?:translation|review)[ _-]?)?(?P<state>state|status)",
    re.IGNORECASE,
)
# Also as a spreadsheet in German, French, Spanish, Italian, Portuguese or Dutch saves them.
_YES = set("true yes y x 1 1.0 fuzzy wahr vrai verdadero vero verdadeiro waar".split())
_NO = set("false no n 0 0.0 falsch faux falso onwaar".split())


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


def unless_error(cell: str) -> str:
    """The cell's text, or `Unreviewed` if it is a spreadsheet's error, such as `#N/A`."""
    if "#" not in cell and "Err:" not in cell:
        return cell
    text = cell.strip()
    is_error = _CELL_ERROR.fullmatch(text) and (text.isupper() or text.startswith("Err:"))
    return unless_marked(cell, text if is_error else None)


@lru_cache(maxsize=1024)
def is_status_column(name: str) -> bool:
    return bool(_STATUS_COLUMN.fullmatch(name))


def row_mark(statuses: Iterable[tuple[str, object]]) -> str | None:
    """The mark among a row's status columns, given as their names and values."""
    for name, cell in statuses:
        column, value = _STATUS_COLUMN.fullmatch(name), str(cell).strip().lower()
        if column and (
            (column["doubt"] and value in _YES)
            or (column["approval"] and value in _NO)
            or (column["state"] and xliff_mark({"state": value}))
        ):
            return f"{name}={value[:40]}"
    return None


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
