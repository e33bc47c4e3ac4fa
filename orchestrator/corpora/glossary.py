"""Glossaries: tables and term bases, and the files that DeepL and OmegaT export."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from orchestrator.corpora.readers import Wanted, format_of, read_pairs
from orchestrator.corpora.readers.columns import find_columns
from orchestrator.corpora.readers.files import text_lines
from orchestrator.corpora.readers.tables import Row, csv_rows
from orchestrator.errors import InputError
from orchestrator.formats.lines import normalize
from orchestrator.languages import Pair, closest, is_language

MAX_TERMS = 100_000
MAX_TERM_CHARACTERS = 200

_OMEGAT_ENDINGS = (".txt", ".utf8", ".tab")
_CODE = re.compile(r"[A-Za-z]{2,3}(?:[-_]\w{2,4})?")
_LANGUAGE_COLUMNS = [
    re.compile(f"{role}[ _-]?lang(uage)?([ _-]?code)?", re.IGNORECASE)
    for role in ("(source|src)", "(target|tgt)")
]
_MAX_TITLES = 20  # rows of one cell, before a table


def read_glossary(path: Path, languages: tuple[str, str]) -> tuple[Pair, ...]:
    """Terms in the order of `languages`, which is also that of a table without a header.

    A term that has no translation yet is no entry.
    """
    wanted = Wanted(languages, remedy="name them by their language codes in the first row")
    entries = list(itertools.islice(_entries(path, wanted), MAX_TERMS + 1))
    if len(entries) > MAX_TERMS:
        raise InputError(f"{path}: a glossary may have at most {MAX_TERMS:,} entries")
    if long := [term for entry in entries for term in entry if len(term) > MAX_TERM_CHARACTERS]:
        raise InputError(
            f"{path}: a term may have {MAX_TERM_CHARACTERS} characters; shorten {long[0][:40]!r}…"
        )
    if not (terms := tuple(dict.fromkeys(entry for entry in entries if all(entry)))):
        raise InputError(f"{path} has no term in both {' and '.join(languages)}")
    for side, code in enumerate(languages):
        if all(term[side].lower() == code.lower() for term in terms):
            raise InputError(
                f"{path}: every term would be {terms[0][side]}; put the term, its translation and "
                "their two languages in this order, or name the columns in the first row"
            )
    return terms


def _entries(path: Path, wanted: Wanted) -> Iterator[Pair]:
    is_omegat = path.suffix.lower() in _OMEGAT_ENDINGS
    if not (ending := ".tsv" if is_omegat else format_of(path.name)):
        raise InputError(f"{path}: a glossary's name ends in .tsv, .csv, .tbx or .txt")
    if ending not in (".csv", ".tsv"):
        return read_pairs([path], wanted)
    titles, rows = list[Row](), _filled_rows(path, ending)
    while (first := next(rows, None)) and not any(first[1][1:]) and len(titles) < _MAX_TITLES:
        titles.append(first)
    head = [first, *itertools.islice(rows, 1)] if first else []
    if head and all(_has_languages(cells) for _, cells in head):
        return _of_languages(path, itertools.chain(head, rows), [0, 1, 2, 3], wanted)
    names = head[0][1] if head else []
    named = [
        n for role in _LANGUAGE_COLUMNS for n, name in enumerate(names) if role.fullmatch(name)
    ]
    if len(named) == 2:
        places = [*find_columns(path, names, wanted).places, *named]
        return _of_languages(path, itertools.chain(head[1:], rows), places, wanted)
    if is_omegat or (ending == ".tsv" and titles and _is_comment(titles[0][1])):
        return _of_omegat(path, itertools.chain(titles, head, rows), wanted)
    return read_pairs([path], wanted)


def _filled_rows(path: Path, ending: str) -> Iterator[Row]:
    lines = enumerate((line.split("\t") for line in text_lines(path)), start=1)
    for number, row in csv_rows(path) if ending == ".csv" else lines:
        if any(cells := [_unquoted(normalize(cell)) for cell in row]):
            yield number, cells


def _unquoted(cell: str) -> str:
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"').strip() if is_quoted else cell


def _has_languages(cells: list[str]) -> bool:
    """Whether a row is DeepL's: a term, its translation, and the codes of their languages."""
    codes = [cell for cell in cells[2:4] if _CODE.fullmatch(cell) and is_language(cell)]
    return len(set(codes)) == 2


def _of_languages(
    path: Path, rows: Iterator[Row], places: list[int], wanted: Wanted
) -> Iterator[Pair]:
    """Rows that each name their languages. Those of the other direction serve if it has none.

    `places` are the columns of the term, its translation, and their two languages.
    """
    backwards: list[Pair] = []
    has_forwards = False
    for number, cells in rows:
        source, target, *codes = (cells[place] if place < len(cells) else "" for place in places)
        if source and target and not all(map(is_language, codes)):
            raise InputError(
                f"{path}, line {number}: give the term's two languages, as other lines do"
            )
        if all(closest(a, [b]) for a, b in zip(wanted.languages, codes, strict=True)):
            has_forwards = True
            yield source, target
        elif all(closest(a, [b]) for a, b in zip(wanted.languages, codes[::-1], strict=True)):
            backwards += [(target, source)] if len(backwards) <= MAX_TERMS else []
    yield from () if has_forwards else backwards


def _of_omegat(path: Path, rows: Iterator[Row], wanted: Wanted) -> Iterator[Pair]:
    """Lines of a term, its translation and perhaps a note, between tabs; and comments."""
    columns = None
    for number, cells in (row for row in rows if not _is_comment(row[1])):
        if len(cells) < 2:
            raise InputError(f"{path}, line {number}: put a tab between a term and its translation")
        if columns is None:
            columns = find_columns(path, cells, wanted, ignores_notes=True)
            if columns.has_header:
                continue
        source, target = (cells[place] if place < len(cells) else "" for place in columns.places)
        yield source, target


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(cells[1:])
