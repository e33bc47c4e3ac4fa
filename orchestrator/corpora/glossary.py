"""Glossaries: TSV, CSV and TBX files of terms and their translations."""

import itertools
from pathlib import Path

from orchestrator.corpora.readers import Wanted, format_of, read_pairs
from orchestrator.errors import InputError
from orchestrator.languages import Pair

MAX_TERMS = 100_000
MAX_TERM_CHARACTERS = 200


def read_glossary(path: Path, languages: tuple[str, str]) -> tuple[Pair, ...]:
    """Terms in the order of `languages`, which is also that of a table without a header.

    A term that has no translation yet is no entry.
    """
    if not format_of(path.name):
        raise InputError(f"{path}: a glossary's name ends in .tsv, .csv or .tbx")
    wanted = Wanted(languages, remedy="name them by their language codes in the first row")
    entries = list(itertools.islice(read_pairs([path], wanted), MAX_TERMS + 1))
    if len(entries) > MAX_TERMS:
        raise InputError(f"{path}: a glossary may have at most {MAX_TERMS:,} entries")
    if long := [term for entry in entries for term in entry if len(term) > MAX_TERM_CHARACTERS]:
        raise InputError(
            f"{path}: a term may have {MAX_TERM_CHARACTERS} characters; shorten {long[0][:40]!r}…"
        )
    if not (terms := tuple(dict.fromkeys(entry for entry in entries if all(entry)))):
        raise InputError(f"{path} has no term in both {' and '.join(languages)}")
    return terms
