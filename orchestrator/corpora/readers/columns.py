"""Which two columns of a table hold the text."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from babel import Locale, localedata

from orchestrator.corpora.readers.files import NoCorpus, Wanted
from orchestrator.languages import canonical, closest, english_name, own_name, primary

_ROLES = (
    re.compile("(source|src|original)[ _-]?(text|string|sentence|segment)?"),
    re.compile("(target|tgt|trg|translation)[ _-]?(text|string|sentence|segment)?"),
)
_CODE = re.compile("[a-z]{2}([-_][A-Za-z]{2,4})?")
_QUALIFIED = re.compile(r"([^(\[]{1,40}?) ?[(\[]([^()\[\]]{1,40})[)\]]")  # English (en), Term [en]
_LONGEST_NAME = 60
# A header names the languages in one of them, or in the language of the tool that wrote it.
_TOOL_LANGUAGES = ("en", "de", "fr", "es")


class Columns(NamedTuple):
    """The places of a table's two text columns, in the order of the plan's languages."""

    places: tuple[int, int]
    has_header: bool


def find_columns(
    path: Path, first_row: Sequence[str], wanted: Wanted, ignores_notes: bool = False
) -> Columns:
    """Find the text columns of a table whose first row may be a header or a pair.

    Without a header, a third column leaves that open, unless the format `ignores_notes` there.
    """
    if wanted.columns and all(name.isdecimal() and int(name) for name in wanted.columns):
        first, second = (int(name) - 1 for name in wanted.columns)
        return Columns(
            (first, second), _named(first_row, wanted._replace(columns=None)) is not None
        )
    if places := _named(first_row, wanted):
        return Columns(places, has_header=True)
    named = {_language_of(name, wanted.languages) for name in first_row[:2]}
    names_languages = len(named - {None}) == 2
    # Too many words are three-letter codes for any but the plan's own to mark a header.
    names_languages |= any(len(code) == 3 and code in first_row for code in wanted.languages)
    if wanted.columns or names_languages or (any(first_row[2:]) and not ignores_notes):
        raise _ambiguous(path, first_row, wanted)
    return Columns((0, 1), has_header=False)


def columns_by_name(path: Path, names: Sequence[str], wanted: Wanted) -> list[str]:
    """The names of the two text columns, in a table whose columns always have names."""
    if not (places := _named(names, wanted)):
        raise _ambiguous(path, names, wanted)
    return [names[place] for place in places]


def _named(names: Sequence[str], wanted: Wanted) -> tuple[int, int] | None:
    """Find two columns in a header: by `columns`, else by language, else as source and target."""
    lowered = [name.strip().lower() for name in names]
    if wanted.columns:
        searches = [[_equal(lowered, name.lower()) for name in wanted.columns]]
    else:
        searches = [
            [
                _equal(lowered, code.lower()) or _of_language(lowered, code, wanted.languages)
                for code in wanted.languages
            ],
            [[i for i, name in enumerate(lowered) if role.fullmatch(name)] for role in _ROLES],
        ]
    for first, second in searches:
        if len(first) == len(second) == 1 and first != second:
            return first[0], second[0]
    return None


def _ending_in_code(names: Sequence[str], code: str) -> list[int]:
    """The columns named as `sentence_eng_latn` or `source (en-us)`, with the closest such code."""
    pattern = re.compile(r"[^_(（]+(?:_([a-z]{2,3}(?:_[a-z]{2}|_[a-z]{4})?)|[(（]([\w-]+)[)）])")
    found = map(pattern.fullmatch, names)
    codes = [(match[1] or match[2]) if match else "" for match in found]
    best = closest(code, filter(None, codes))
    return [place for place, ending in enumerate(codes) if best and ending == best]


def _equal(names: Sequence[str], wanted: str) -> list[int]:
    return [place for place, name in enumerate(names) if name == wanted]


def _of_language(names: Sequence[str], code: str, languages: tuple[str, str]) -> list[int]:
    spelled_out = english_name(primary(canonical(code))).lower()
    spellings = (spelled_out, own_name(canonical(code)).lower())
    whole = [i for i, name in enumerate(names) if name in spellings or closest(code, [name])]
    named = (_language_of(name, languages) for name in names)
    whole = whole or [i for i, found in enumerate(named) if found and closest(code, [found])]
    words = [name.split("_") if name.isidentifier() else [] for name in names]
    worded = [i for i, parts in enumerate(words) if {code.lower(), spelled_out} & {*parts}]
    return whole or worded or _ending_in_code(names, code)


def _language_of(name: str, languages: tuple[str, str]) -> str | None:
    """The language in a column's name: `de`, `Allemand`, `German (Austria)` or `Term [de]`."""
    if _CODE.fullmatch(name):
        return name
    if len(name) > _LONGEST_NAME:
        return None
    qualified = _QUALIFIED.fullmatch(name := name.lower())
    title, qualifier = qualified.groups() if qualified else (name, "")
    readers = (*_TOOL_LANGUAGES, *(primary(canonical(code)) for code in languages))
    code = next(filter(None, (_codes_by_name(reader).get(title) for reader in readers)), None)
    is_coded = _CODE.fullmatch(qualifier) and (title == "term" or primary(qualifier) == code)
    return qualifier if is_coded else code


@cache
def _codes_by_name(reader: str) -> dict[str, str]:
    """The languages by what the language `reader` calls them."""
    names = Locale(reader).languages if localedata.exists(reader) else {}
    return {name.lower(): code for code, name in names.items()}


def _ambiguous(path: Path, names: Sequence[str], wanted: Wanted) -> NoCorpus:
    listed = ", ".join(repr(name[:30]) for name in names[:20])
    asked = " and ".join(wanted.columns or wanted.languages)
    return NoCorpus(
        f"{path}: cannot tell which columns are {asked} among {listed}; {wanted.remedy}"
    )
