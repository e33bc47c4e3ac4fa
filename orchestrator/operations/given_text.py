"""Parallel text as Python callers have it. What is in memory becomes a file, as a plan needs."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.store.files import scratch_folder

# Paths, pairs, records such as the rows of a Hugging Face dataset, or a pandas DataFrame.
ParallelText = str | os.PathLike[str] | Iterable[Any]

_NOTHING = object()


def paths_of(
    text: ParallelText, languages: tuple[str, str], columns: Sequence[str] | None, folder: Path
) -> list[str]:
    """The text's paths. A new file in `folder` is named for its content, so a repeat finds it."""
    if isinstance(text, str | os.PathLike):
        return [os.fspath(text)]
    if isinstance(text, Mapping):
        raise InputError(
            "the text is a mapping; of a DatasetDict give one split, as in dataset['train'], and "
            "of a dict its items()"
        )
    if not isinstance(text, Iterable):
        raise InputError(f"the text is a {type(text).__name__}; give paths, pairs or a table")
    rows = iter(_records(text) if hasattr(text, "itertuples") else text)
    if (first := next(rows, _NOTHING)) is _NOTHING:
        return []
    if isinstance(first, str | os.PathLike):
        return list(map(str, chain([first], rows)))
    return [str(_written(_pairs(first, rows, languages, columns), languages, folder))]


def _records(frame: Any) -> Iterator[Any]:
    """A DataFrame's rows: with their columns' names, unless those are only 0 and 1."""
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    is_unnamed, names = list(frame.columns) == [0, 1], list(map(str, frame.columns))
    return (row if is_unnamed else dict(zip(names, row, strict=True)) for row in rows)


def _pairs(
    first: Any, rest: Iterator[Any], languages: tuple[str, str], columns: Sequence[str] | None
) -> Iterator[list[str]]:
    from orchestrator.corpora.readers import Wanted
    from orchestrator.corpora.readers.columns import columns_by_name

    names: list[str] = []
    if isinstance(first, Mapping):
        if columns and (isinstance(columns, str) or len(columns) != 2):
            raise InputError("columns takes two names, as in ('english', 'german')")
        remedy = "name them, as in columns=('english', 'german')"
        wanted = Wanted(languages, (columns[0], columns[1]) if columns else None, remedy)
        names = columns_by_name(Path("the table"), list(_flattened(first)), wanted)
    for number, row in enumerate(chain([first], rest), start=1):
        if names and isinstance(row, Mapping):
            row = list(map(_flattened(row).get, names))
        if isinstance(row, str | Mapping) or not hasattr(row, "__len__") or len(row) != 2:
            raise InputError(f"row {number} of the text is not a source and its translation")
        yield [_text(side, number) for side in row]


def _flattened(record: Mapping[Any, Any]) -> dict[str, Any]:
    """The hub's datasets have their languages inside one column, `translation`."""
    inner = (value for value in record.values() if isinstance(value, Mapping))
    fields = [item for item in record.items() if not isinstance(item[1], Mapping)]
    return {str(key): value for key, value in chain(fields, *(one.items() for one in inner))}


def _text(side: Any, number: int) -> str:
    """A missing value is an empty side, which cleaning drops and counts."""
    if side is None or (isinstance(side, float) and math.isnan(side)):
        return ""
    if not isinstance(side, str):
        raise InputError(f"row {number} of the text has {side!r:.40}; both sides must be strings")
    return side


def _written(pairs: Iterable[list[str]], languages: tuple[str, str], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with scratch_folder(folder) as scratch:
        with (draft := scratch / "pairs").open("wb") as lines:
            for pair in pairs:
                record = json.dumps(dict(zip(languages, pair, strict=True)), ensure_ascii=False)
                lines.write(line := f"{record}\n".encode(errors="replace"))
                digest.update(line)
        file = folder / f"pairs_{int(digest.hexdigest()[:12], 16)}.jsonl"
        if not file.exists():
            draft.rename(file)
    return file
