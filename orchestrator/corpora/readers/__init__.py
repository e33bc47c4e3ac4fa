"""Sentence pairs from the files that users have.

To add a format, write a module in this folder and give its ending a line in `READERS`. The module
needs one function, `read(path, wanted)`, which yields pairs in the order of `wanted.languages`.
It opens the file with `text_lines` or `opened`, which also decompress it, and raises `InputError`
for a fault. A missing translation is an empty side, and an unconfirmed one goes through
`unless_marked`. A format with contexts or dates yields `Unit`s. `tables.read_json_lines` is a
short example. A format with a file for each language needs only a parser in `formats/keyed/`.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.readers import gettext, keyed, lines, qt, tables, xcstrings, xliff, xml
from orchestrator.corpora.readers.files import COMPRESSED, Unit, Wanted, head_of
from orchestrator.corpora.readers.unreviewed import unreviewed_mark
from orchestrator.corpora.readers.verses import merged_units
from orchestrator.formats.keyed import PARSERS
from orchestrator.formats.lines import normalize
from orchestrator.formats.qt import is_qt
from orchestrator.languages import Pair

__all__ = [
    "READERS",
    "Unit",
    "Wanted",
    "format_of",
    "is_plain_text",
    "keyed_ending",
    "read_pairs",
    "read_units",
    "unreviewed_mark",
]


class CorpusFormat(NamedTuple):
    """How to read one kind of file.

    `languages` gives those that a file declares, to choose among a folder's files. Without it, a
    file counts as declaring both if `read` follows the order in which they are asked for.
    """

    read: Callable[[Path, Wanted], Iterator[Pair] | Iterator[Unit]]
    languages: Callable[[Path, Wanted], Sequence[str]] | None = None


READERS = {
    **dict.fromkeys(PARSERS, CorpusFormat(keyed.refuse_alone)),  # but .json may be JSON Lines
    ".tsv": CorpusFormat(tables.read_tsv),
    ".csv": CorpusFormat(tables.read_csv),
    ".jsonl": CorpusFormat(tables.read_json_lines),
    ".ndjson": CorpusFormat(tables.read_json_lines),
    ".json": CorpusFormat(tables.read_json_lines),
    ".parquet": CorpusFormat(tables.read_parquet),
    ".xlsx": CorpusFormat(tables.read_xlsx),
    ".tmx": CorpusFormat(xml.read_tmx, xml.languages_of_tmx),
    ".xlf": CorpusFormat(xliff.read_xliff, xliff.languages_of),
    ".xliff": CorpusFormat(xliff.read_xliff, xliff.languages_of),
    ".sdlxliff": CorpusFormat(xliff.read_xliff, xliff.languages_of),
    ".mqxliff": CorpusFormat(xliff.read_xliff, xliff.languages_of),
    ".mxliff": CorpusFormat(xliff.read_mxliff, xliff.languages_of),
    ".tbx": CorpusFormat(xml.read_tbx, xml.refuse_term_base),
    ".po": CorpusFormat(gettext.read_po),
    ".mo": CorpusFormat(gettext.read_mo),
    ".ts": CorpusFormat(qt.read_ts, qt.languages_of),
    ".xcstrings": CorpusFormat(xcstrings.read_xcstrings, xcstrings.languages_of),
}


def format_of(name: str) -> str | None:
    """The key in `READERS` for a file's name."""
    path = Path(name.lower())
    ending = (path.with_suffix("") if path.suffix in COMPRESSED else path).suffix
    return ending if ending in READERS else None


def keyed_ending(name: str) -> str | None:
    """The ending of a file's name, if it is that of a keyed format."""
    return ending if (ending := format_of(name)) in PARSERS else None


def is_plain_text(path: Path) -> bool:
    """Whether a file is in none of the formats. `.ts` is also the ending of text in Tsonga."""
    ending = format_of(path.name)
    return not ending or (ending == ".ts" and not is_qt(head_of(path)))


def read_units(files: Sequence[Path], wanted: Wanted) -> Iterator[Unit]:
    """Stream pairs as they are written, from one file, or two that are keyed or line-aligned."""
    if len(files) == 2 and (ending := keyed_ending(files[0].name)):
        return keyed.read_keyed((files[0], files[1]), ending, wanted)
    if len(files) == 2:
        return merged_units(enumerate(lines.read_aligned(*files), start=1))
    return itertools.starmap(Unit, READERS[str(format_of(files[0].name))].read(files[0], wanted))


def read_pairs(files: Sequence[Path], wanted: Wanted) -> Iterator[Pair]:
    """Stream normalised pairs. An empty side passes as it is, since it may be `Unreviewed`."""
    return (
        (unit.first and normalize(unit.first), unit.second and normalize(unit.second))
        for unit in read_units(files, wanted)
        if not unit.is_variant
    )
