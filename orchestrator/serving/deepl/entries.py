"""A dictionary's entries as DeepL's protocol has them: rows of TSV or CSV, with no header."""

import csv
import io
import re
from collections.abc import Iterator, Mapping

from orchestrator.corpora.glossary import MAX_TERM_CHARACTERS
from orchestrator.errors import InputError
from orchestrator.formats.lines import normalize
from orchestrator.languages import Direction
from orchestrator.serving.deepl.calls import glossary_direction
from orchestrator.serving.deepl.protocol import Entries
from orchestrator.serving.live import Served
from orchestrator.serving.protocol import MAX_TERMS
from orchestrator.store.glossaries import Dictionary

_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")


def dictionary_of(given: Entries, served: Served) -> Dictionary:
    """The entries, checked. A fault in any row refuses them all."""
    served.translator.lineage.source(given.source_lang)
    served.translator.lineage.target(given.target_lang)
    direction, entries = glossary_direction(given.source_lang, given.target_lang), dict[str, str]()
    for number, row in enumerate(_rows(given), start=1):
        if not any(cells := [cell.strip() for cell in row]):
            continue
        if problem := _problem(cells, direction, entries):
            raise InputError(f"entry {number} {problem}")
        entries[cells[0]] = cells[1]
    if not entries:
        raise InputError("entries should have at least one term and its translation")
    return checked_size(Dictionary(direction=direction, entries=entries))


def checked_size(dictionary: Dictionary) -> Dictionary:
    if len(dictionary.entries) > MAX_TERMS:
        raise InputError(f"a dictionary may have {MAX_TERMS:,} entries")
    return dictionary


def as_tsv(dictionary: Dictionary) -> str:
    return "\n".join(map("\t".join, dictionary.entries.items()))


def _rows(given: Entries) -> Iterator[list[str]]:
    lines = io.StringIO(given.entries.removeprefix("\ufeff"), newline="")
    if given.entries_format == "tsv":
        yield from (line.split("\t") for line in lines)
        return
    try:
        yield from csv.reader(lines, strict=True)
    except csv.Error as error:
        raise InputError(f"entries are not valid CSV: {error}") from None


def _problem(cells: list[str], direction: Direction, earlier: Mapping[str, str]) -> str | None:
    terms, languages = cells[:2], cells[2:]  # DeepL's own export names the languages in each row
    if len(terms) < 2 or not all(map(normalize, terms)):
        return "should have a term and its translation"
    if any(languages) and (len(languages) != 2 or glossary_direction(*languages) != direction):
        return f"may have nothing after its translation but the languages of {direction}"
    if any(len(term) > MAX_TERM_CHARACTERS for term in terms):
        return f"has a term of over {MAX_TERM_CHARACTERS} characters"
    if any(map(_CONTROL.search, terms)):
        return "has a control character"
    if earlier.get(terms[0], terms[1]) != terms[1]:
        return f"gives {terms[0]!r} a second translation"
    return None
