"""What all readers share: opening a file, and knowing what the plan wants from it."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.errors import InputError
from orchestrator.formats.lines import BLOCK_BYTES, MAX_LINE_BYTES, line_batches
from orchestrator.languages import Pair, closest, primary, script_of

MAX_BLANK_BYTES = 50_000_000  # in a row; a spreadsheet can end in a million empty rows

COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class NoCorpus(InputError):
    """A file does not hold the text wanted. Among a folder's files it is passed over."""


class Unit(NamedTuple):
    """A pair, with what some formats say of it and a translation memory needs."""

    first: str
    second: str
    context: str = ""  # a msgctxt
    key: str = ""  # a message's name
    changed: str = ""  # a date that sorts as text
    is_variant: bool = False  # for the memory alone: a plural form, or a segment with its codes
    lacks_code: bool = False  # for training alone: something in it had no text to stand for it
    line: int = 0  # in the file, where the format tells it

    @property
    def pair(self) -> Pair:
        return self.first, self.second

    def turned(self) -> "Unit":
        return self._replace(first=self.second, second=self.first)


class Wanted(NamedTuple):
    """The plan's two languages, the columns that it names for them, and what to do if none fit."""

    languages: tuple[str, str]
    columns: tuple[str, str] | None = None
    remedy: str = (
        "give their names, or their numbers from 1, in the plan: columns: [first, second] "
        "(for evaluate, --columns first,second)"
    )

    def is_reversed(self, path: Path, source: str | None, target: str | None) -> bool:
        """Whether a file that declares these languages has them the other way round."""
        if source == target:  # nothing is declared, or a template's value was left in
            return False
        stated = list(enumerate((source, target)))
        for flip in (0, 1):
            if all(closest(self.languages[side ^ flip], [code]) for side, code in stated if code):
                return bool(flip)
        raise InputError(
            f"{path} holds {' and '.join(code for _, code in stated if code)}, but the plan says "
            f"{' and '.join(self.languages)}; correct languages, or the file"
        )


class OneScript:
    """Refuses a file that would mix two scripts under one of the plan's languages."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first: dict[str, str] = {}

    def closest(self, code: str, offered: Iterable[str]) -> str | None:
        self.admit(code, found := closest(code, offered))
        return found

    def admit(self, code: str, found: str | None) -> None:
        if found and script_of(first := self._first.setdefault(code, found)) != script_of(found):
            one, other = (f"{primary(code)}-{script_of(tag)}" for tag in (first, found))
            raise InputError(
                f"{self._path} has {code} in two scripts, {one} (as {first}) and {other} (as "
                f"{found}); write {one} or {other} in languages"
            )


@contextmanager
def opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def head_of(path: Path) -> bytes:
    """The start of a file, by which formats that share an ending are told apart."""
    with opened(path) as file:
        return file.read(BLOCK_BYTES)


def text_lines(path: Path) -> Iterator[str]:
    with opened(path) as file:
        first = file.readline(MAX_LINE_BYTES)
        file.seek(0)
        has_only_cr = first.count(b"\r") > 1 and not first.endswith(b"\n")  # Excel for Mac
        end = b"\r" if has_only_cr else b"\n"
        for lines in line_batches(_blocks(file, path, end), str(path), end):
            yield from lines


def _blocks(file: BufferedIOBase, path: Path, end: bytes) -> Iterator[bytes]:
    """A file in blocks. Blank ones wait for text, so that too many are refused before parsing."""
    waiting, line = list[bytes](), 1
    while block := file.read(BLOCK_BYTES):
        waiting.append(block)
        if block.strip(b" \t\r\n,;"):  # a table's empty rows are blank too
            line += sum(waited.count(end) for waited in waiting)
            yield from waiting
            waiting.clear()
        elif len(waiting) * BLOCK_BYTES > MAX_BLANK_BYTES:
            raise InputError(
                f"{path}, line {line}: over {MAX_BLANK_BYTES:,} bytes of blank lines follow; "
                "delete them"
            )
    yield from waiting
