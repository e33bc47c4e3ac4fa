"""One file of a memory, and the look-ups in it.

The file is JSON Lines, oldest first. It stays in memory as bytes, beside sorted arrays of hashes
that are made when it is loaded, so that a million pairs take no million Python objects.
"""

import gzip
import io
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from orchestrator.memory.templates import template, words

_CANDIDATES = 50  # of near matches, for which the edit distance is then computed


class Entry(NamedTuple):
    """A reviewed pair, as the translators wrote it."""

    source: str
    target: str
    context: str = ""  # sets it apart from others with its source, as a PO entry's msgctxt does
    since: int = 0  # for a correction, the version that first had it; 0 for a corpus's pair
    key: str = ""  # only names it, as an XLIFF unit's id does


def distinct(entries: Sequence[Entry]) -> list[Entry]:
    """Each pair once for each context and key, at the place of its newest copy."""
    seen = dict[Entry, Entry]()
    for entry in reversed(entries):
        seen.setdefault(entry._replace(since=0), entry)
    return [*seen.values()][::-1]


def write_entries(entries: Iterable[Entry], path: Path) -> None:
    path.write_bytes(gzip.compress(_lines(entries), compresslevel=4, mtime=0))


def read_entries(path: Path) -> Iterator[Entry]:
    with gzip.open(path) as lines:
        yield from (Entry(*from_json(line)) for line in lines)


def _lines(entries: Iterable[Entry]) -> bytes:
    return b"".join(to_json(entry) + b"\n" for entry in entries)


class _Postings:
    """For a hash, the rows that have it, in order."""

    def __init__(self, hashes: Sequence[int], rows: NDArray[np.int32]) -> None:
        order = np.argsort(unsorted := np.asarray(hashes, np.uint32), kind="stable")
        self._hashes, self._rows = unsorted[order], rows[order]

    def __getitem__(self, text: str) -> NDArray[np.int32]:
        key = np.uint32(_hash(text))
        return self._rows[self._hashes.searchsorted(key) : self._hashes.searchsorted(key, "right")]


def _hash(text: str) -> int:
    return hash(text) & 0xFFFFFFFF


class Index:
    def __init__(self, lines: bytes) -> None:
        starts, templates, terms, counts = array("q", [0]), array("I"), array("I"), array("i")
        for line in io.BytesIO(lines):
            starts.append(starts[-1] + len(line))
            templates.append(_hash(key := template(from_json(line, cache_strings=False)[0])))
            terms.extend(map(_hash, found := set(words(key))))
            counts.append(len(found))
        self._lines, self._starts, self._counts = lines, starts, np.asarray(counts)
        rows = np.arange(len(counts), dtype=np.int32)
        self._by_template = _Postings(templates, rows)
        self._by_word = _Postings(terms, rows.repeat(self._counts))

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        return cls(_lines(entries))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(gzip.decompress(path.read_bytes()))

    def with_template(self, key: str) -> Iterator[Entry]:
        """The entries whose source has this template, oldest first."""
        entries = map(self._entry, self._by_template[key])
        return (entry for entry in entries if template(entry.source) == key)

    def sharing(self, wanted: set[str], least: float) -> list[Entry]:
        """The entries that share most of their words, and at least that share. Oldest first."""
        shared = np.zeros(len(self._counts), np.uint16)
        for word in wanted:
            shared[self._by_word[word]] += 1
        rows = np.flatnonzero(shared >= max(1, least * len(wanted)))
        shares = shared[rows] / np.maximum(self._counts[rows], len(wanted))
        rows, shares = rows[shares >= least], shares[shares >= least]
        return list(map(self._entry, np.sort(rows[shares.argsort(stable=True)[-_CANDIDATES:]])))

    def _entry(self, row: int) -> Entry:
        return Entry(*from_json(self._lines[self._starts[row] : self._starts[row + 1]]))
