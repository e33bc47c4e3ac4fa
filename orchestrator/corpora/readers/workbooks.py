"""The rows of an Excel workbook (`.xlsx`)."""

import datetime
import itertools
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.corpora.readers.columns import find_columns
from orchestrator.corpora.readers.files import NoCorpus, Wanted, opened
from orchestrator.errors import InputError
from orchestrator.formats.lines import normalize

MAX_UNPACKED_BYTES = 500_000_000

_HEAD_ROWS = 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, SyntaxError)

Row = tuple[int, list[str]]  # with its number


def tables_in(path: Path, wanted: Wanted) -> Iterator[Iterator[Row]]:
    """The rows of each sheet whose header names the columns, or else of the only sheet."""
    from openpyxl import load_workbook  # slow to import

    with opened(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(item.file_size for item in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(
                        f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes; save it as CSV"
                    )
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = load_workbook(file, read_only=True, data_only=True)
        except _DAMAGE as error:
            raise _damaged(path, error) from None
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        heads = {s: list(itertools.islice(_rows(path, s), _HEAD_ROWS)) for s in sheets}
        filled = {sheet: head for sheet, head in heads.items() if head}
        headers = {sheet: _header(path, head, wanted) for sheet, head in filled.items()}
        if any(headers.values()):
            for sheet, header in headers.items():
                if header:
                    yield _cut(_rows(path, sheet), 0, len(header), keeps_more=False)
        elif len(filled) > 1:
            raise NoCorpus(
                f"{path}: none of its sheets ({', '.join(sheet.title for sheet in filled)}) has a "
                f"header with {' and '.join(wanted.columns or wanted.languages)}; give one to "
                "each sheet that holds the text"
            )
        else:
            for sheet, head in filled.items():
                margin = min(next(i for i, cell in enumerate(row) if cell) for _, row in head)
                width = max(len(row) for _, row in head)
                start = 0 if wanted.columns else margin  # column numbers count from A
                yield _cut(_rows(path, sheet), start, max(width, start + 2), keeps_more=True)


def _header(path: Path, head: list[Row], wanted: Wanted) -> list[str] | None:
    """The first row of several cells, if it names the columns. Rows above it are titles."""
    names = next((row for _, row in head if sum(map(bool, row)) > 1), [])
    try:
        return names if find_columns(path, list(map(normalize, names)), wanted).has_header else None
    except NoCorpus:
        return None


def _cut(rows: Iterator[Row], start: int, end: int, keeps_more: bool) -> Iterator[Row]:
    """Rows from the column `start` on. Short ones are filled up to `end`."""
    for number, row in rows:
        padded = row + [""] * (end - len(row))
        yield number, padded[start:] if keeps_more else padded[start:end]


def _rows(path: Path, sheet: Any) -> Iterator[Row]:
    """The rows that have any text, without the empty cells at their ends."""
    sheet.reset_dimensions()  # some programs state too few rows
    try:
        for number, cells in enumerate(sheet.iter_rows(), start=1):
            row = list(map(_text, cells))
            while row and not row[-1]:
                row.pop()
            if row:
                yield number, row
    except _DAMAGE as error:
        raise _damaged(path, error) from None


def _text(cell: Any) -> str:
    """A cell as text. A formula gives its last result, and a failed one nothing."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    text = unescape(str(value))  # Excel writes a CR as _x000D_
    return str(text) if text.strip() else ""


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path}: not an Excel workbook ({error}); save it as .xlsx, with no password"
    )
