"""Sentence pairs from line-aligned files and tab-separated tables."""

import bz2
import gzip
import itertools
import lzma
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from orchestrator.data.text import decode_lines, normalize
from orchestrator.errors import InputError

Pair = tuple[str, str]

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_pairs(files: Sequence[Path], languages: tuple[str, str]) -> Iterator[Pair]:
    """Stream normalised pairs from one table or from two line-aligned files."""
    pairs = _table(files[0], languages) if len(files) == 1 else _aligned(*files)
    return ((normalize(first), normalize(second)) for first, second in pairs)


def _lines(path: Path) -> Iterator[str]:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield from decode_lines(file, str(path))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _aligned(first: Path, second: Path) -> Iterator[Pair]:
    for left, right in itertools.zip_longest(_lines(first), _lines(second)):
        if left is not None and right is not None:
            yield left, right
        elif normalize(left or right or ""):  # blank lines at the end misalign nothing
            counts = [sum(1 for _ in _lines(path)) for path in (first, second)]
            raise InputError(
                f"{first} has {counts[0]} lines but {second} has {counts[1]}; "
                "line N of one must translate line N of the other"
            )


def _table(path: Path, languages: tuple[str, str]) -> Iterator[Pair]:
    """Two columns in the order of `languages`, unless a first row names them the other way."""
    order = 1
    for number, line in enumerate(_lines(path), start=1):
        if not normalize(line):
            continue
        fields = line.split("\t")
        if len(fields) < 2 or any(map(normalize, fields[2:])):
            raise InputError(
                f"{path}, line {number}: expected 2 tab-separated columns "
                f"({languages[0]}, {languages[1]}) but found {len(fields)}"
            )
        header = [normalize(field).lower() for field in fields[:2]] if number == 1 else []
        if sorted(header) == sorted(code.lower() for code in languages):
            order = 1 if header[0] == languages[0].lower() else -1
        else:
            first, second = fields[:2][::order]
            yield first, second
