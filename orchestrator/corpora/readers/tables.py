"""Tables: TSV, CSV, JSON Lines and Parquet."""

import csv
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.corpora.readers import workbooks
from orchestrator.corpora.readers.columns import columns_by_name, find_columns
from orchestrator.corpora.readers.files import NoCorpus, Unit, Wanted, opened, text_lines
from orchestrator.corpora.readers.unreviewed import (
    is_status_column,
    row_mark,
    unless_error,
    unless_marked,
)
from orchestrator.corpora.readers.verses import merged_units
from orchestrator.errors import InputError
from orchestrator.formats.lines import MAX_LINE_BYTES, normalize
from orchestrator.languages import Pair

Row = tuple[int, list[str]]  # with the number of its line
_Numbered = tuple[int, Pair]

_HEAD_LINES = 20
_MAX_LINES_IN_A_ROW = 1000
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_FIELD = rf'(?:{_QUOTED.pattern}|[^"\t\n]*+)'
_QUOTED_ROW = re.compile(rf"{_FIELD}(?:\t{_FIELD})*")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_NESTED = "translation"  # where Hugging Face's data sets keep their text


def read_tsv(path: Path, wanted: Wanted) -> Iterator[Unit]:
    """Read a TSV. Quotes are text, unless they are around every field, or those that need it."""
    head = itertools.islice(filter(str.strip, text_lines(path)), _HEAD_LINES)
    if all(re.fullmatch(r'"[^\t]*"(\t"[^\t]*")+', line) for line in head):
        return read_csv(path, wanted)
    if _is_quoted_where_needed(path):
        return _delimited(path, csv_rows(path, "\t"), wanted, "a tab in the text")
    rows = (line.split("\t") for line in text_lines(path))
    return _delimited(path, enumerate(rows, start=1), wanted, "a tab in the text")


def read_csv(path: Path, wanted: Wanted) -> Iterator[Unit]:
    return _delimited(path, csv_rows(path), wanted, "text with a separator that is not in quotes")


def read_json_lines(path: Path, wanted: Wanted) -> Iterator[Unit]:
    return merged_units(_json_pairs(path, wanted))


def read_parquet(path: Path, wanted: Wanted) -> Iterator[Unit]:
    return merged_units(_parquet_pairs(path, wanted))


def _json_pairs(path: Path, wanted: Wanted) -> Iterator[_Numbered]:
    keys: list[str] = []
    for number, line in enumerate(text_lines(path), start=1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            refusal = InputError if keys else NoCorpus
            raise refusal(f"{where}: not a JSON object; put one object on each line")
        fields = _flattened(record)
        keys = keys or columns_by_name(path, list(fields), wanted)
        yield number, _texts(where, fields, keys)


def _parquet_pairs(path: Path, wanted: Wanted) -> Iterator[_Numbered]:
    from pyarrow import ArrowException, parquet  # slow to import

    keys: list[str] = []
    with opened(path) as file:
        try:
            table = parquet.ParquetFile(file)
            for group in map(table.metadata.row_group, range(table.num_row_groups)):
                if group.total_byte_size > MAX_LINE_BYTES * max(1, group.num_rows):
                    raise InputError(f"{path}: its rows are over {MAX_LINE_BYTES:,} bytes long")
            batches = table.iter_batches(4096)
            records = itertools.chain.from_iterable(batch.to_pylist() for batch in batches)
            for number, fields in enumerate(map(_flattened, records), start=1):
                keys = keys or columns_by_name(path, list(fields), wanted)
                yield number, _texts(f"{path}, row {number}", fields, keys)
        except ArrowException as error:
            raise InputError(f"cannot read {path} as Parquet: {error}") from None


def read_xlsx(path: Path, wanted: Wanted) -> Iterator[Unit]:
    for rows in workbooks.tables_in(path, wanted):
        yield from _delimited(path, rows, wanted, "a note beside the text, or add a header")


def _is_quoted_where_needed(path: Path) -> bool:
    """Whether each quote in the file is one that a CSV writer would put, and one had a reason.

    The reason is a doubled quote, or a tab or line break that would else leave the table ragged.
    """
    record, quotes, width, has_reason = list[str](), 0, 0, False
    for line in text_lines(path):
        if not (record or '"' in line):
            width = line.count("\t") or width
            continue
        record.append(line)
        if (quotes := quotes + line.count('"')) % 2:
            if len(record) > _MAX_LINES_IN_A_ROW:
                return False
            continue
        if not _QUOTED_ROW.fullmatch(text := "\n".join(record)):
            return False
        width = _QUOTED.sub("", text).count("\t") or width
        has_reason |= any('""' in field[1:-1] for field in _QUOTED.findall(text))
        has_reason |= any(part.count("\t") != width for part in record if part)
        record.clear()
    return has_reason and not record


def csv_rows(path: Path, separators: str = "\t;,") -> Iterator[Row]:
    """A CSV file's rows, split at the one of `separators` that divides most of the first lines.

    Spreadsheets write semicolons where the comma is the decimal mark. In a tie the comma loses,
    being the likeliest to be part of the text.
    """
    head = list(itertools.islice(filter(str.strip, text_lines(path)), _HEAD_LINES))

    def rows_split(separator: str) -> int:
        rows = csv.reader((line.replace("\r", " ") for line in head), delimiter=separator)
        return sum(len(row) > 1 for row in rows)

    start = 1
    try:
        lines = (line.replace("\r", " ") + "\n" for line in text_lines(path))
        reader = csv.reader(
            lines, delimiter=max(separators, key=rows_split), strict=True, skipinitialspace=True
        )
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: not valid CSV ({error}); put a field that holds a quote in "
            "quotes, and double the quote"
        ) from None


def _delimited(path: Path, rows: Iterator[Row], wanted: Wanted, cause: str) -> Iterator[Unit]:
    return merged_units(_row_pairs(path, rows, wanted, cause))


def _row_pairs(path: Path, rows: Iterator[Row], wanted: Wanted, cause: str) -> Iterator[_Numbered]:
    filled = (row for row in rows if any(map(normalize, row[1])))
    if not (head := list(itertools.islice(filled, _HEAD_LINES))):
        return
    # Rows of one cell are titles if a header follows them.
    start = next((i for i, row in enumerate(head) if sum(map(bool, row[1])) > 1), 0)
    names = [normalize(field) for field in head[start][1]]
    columns = find_columns(path, names, wanted)
    body = itertools.chain(head[start + 1 :] if columns.has_header else head, filled)
    width = max(len(names), 2)
    statuses = [
        (name, place)
        for place, name in enumerate(names)
        if columns.has_header and place not in columns.places and is_status_column(name)
    ]
    for number, fields in body:
        if len(fields) <= max(columns.places) or any(map(normalize, fields[width:])):
            hint = f"; look for {cause}" if len(fields) > width else ""
            if len(fields) == 1:
                hint = "; tabs separate the columns of a .tsv, commas or semicolons those of a .csv"
            raise InputError(
                f"{path}, line {number}: {len(fields)} columns where {width} are expected{hint}"
            )
        mark = row_mark((name, fields[place]) for name, place in statuses if place < len(fields))
        yield number, _finished(fields[columns.places[0]], fields[columns.places[1]], mark)


def _finished(first: str, second: str, mark: str | None) -> Pair:
    """A row's pair, without a side that is a formula's error, and without both if it has a mark."""
    return unless_marked(unless_error(first), mark), unless_marked(unless_error(second), mark)


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    nested = record.get(_NESTED)
    if not isinstance(nested, dict):
        return record
    return {key: value for key, value in record.items() if key != _NESTED} | nested


def _texts(where: str, fields: Mapping[str, Any], keys: Sequence[str]) -> Pair:
    first, second = values = [fields.get(key) or "" for key in keys]
    for key, value in zip(keys, values, strict=True):
        if not isinstance(value, str):
            raise InputError(f"{where}: {key} should be text, not {type(value).__name__}")
        if found := _NOT_TEXT.search(value):
            kind = "a NUL" if found[0] == "\0" else "half of a surrogate pair"
            raise InputError(f"{where}: {key} holds {kind}; delete it")
    statuses = (item for item in fields.items() if is_status_column(item[0]))
    return _finished(first, second, row_mark(item for item in statuses if item[0] not in keys))
