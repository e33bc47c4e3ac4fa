"""Sentence pairs from the files that users have. A unit without a translation has an empty side.

So has one whose translation is unreviewed, and `unreviewed_mark` then says why.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from orchestrator.corpora.readers import gettext, lines, tables, xliff, xml
from orchestrator.corpora.readers.files import COMPRESSED, Wanted
from orchestrator.corpora.readers.unreviewed import unreviewed_mark, unreviewed_warning
from orchestrator.formats.lines import normalize
from orchestrator.languages import Pair

__all__ = [
    "COMPRESSED",
    "READERS",
    "Wanted",
    "format_of",
    "read_pairs",
    "unreviewed_mark",
    "unreviewed_warning",
]

READERS: dict[str, Callable[[Path, Wanted], Iterator[Pair]]] = {
    ".tsv": tables.read_tsv,
    ".csv": tables.read_csv,
    ".jsonl": tables.read_json_lines,
    ".ndjson": tables.read_json_lines,
    ".json": tables.read_json_lines,
    ".parquet": tables.read_parquet,
    ".tmx": xml.read_tmx,
    ".xlf": xliff.read_xliff,
    ".xliff": xliff.read_xliff,
    ".sdlxliff": xliff.read_xliff,
    ".mqxliff": xliff.read_xliff,
    ".mxliff": xliff.read_mxliff,
    ".tbx": xml.read_tbx,
    ".po": gettext.read_po,
    ".mo": gettext.read_mo,
}


def format_of(name: str) -> str | None:
    """The key in `READERS` for a file's name."""
    path = Path(name.lower())
    ending = (path.with_suffix("") if path.suffix in COMPRESSED else path).suffix
    return ending if ending in READERS else None


def read_pairs(files: Sequence[Path], wanted: Wanted) -> Iterator[Pair]:
    """Stream normalised pairs from one file, or from two line-aligned ones."""
    if len(files) == 2:
        pairs = lines.read_aligned(*files)
    else:
        pairs = READERS[str(format_of(files[0].name))](files[0], wanted)
    # An empty side passes as it is, since it may be `Unreviewed`.
    return ((first and normalize(first), second and normalize(second)) for first, second in pairs)
