"""Gettext catalogues."""

import gettext
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.corpora.readers.files import Unit, Wanted, opened, text_lines
from orchestrator.corpora.readers.keys import KeyAsSource, are_keyed
from orchestrator.corpora.readers.unreviewed import unless_marked
from orchestrator.errors import InputError
from orchestrator.formats.gettext import plural_context

MAX_BYTES = 100_000_000  # a catalogue is parsed whole

_CHARSET = re.compile(r'^"Content-Type:[^"]*charset=([\w-]+)', re.MULTILINE)


def read_po(path: Path, wanted: Wanted) -> Iterator[Unit]:
    return _units(path, _po(path), wanted)


def read_mo(path: Path, wanted: Wanted) -> Iterator[Unit]:
    return _units(path, _mo(path), wanted)


def language_of(path: Path) -> str | None:
    """The language that a catalogue's header says it translates into."""
    catalogue = _mo(path) if ".mo" in map(str.lower, path.suffixes[-2:]) else _po(path)
    return catalogue.parseheader().get("Language") or None


def _po(path: Path) -> Any:
    from translate.storage.pypo import pofile  # slow to import

    _refuse_if_too_large(path)
    # Gettext allows indented lines, but this parser does not.
    content = "\n".join(line.replace("\r", " ").lstrip(" \t") for line in text_lines(path))
    declared = _CHARSET.search(content)
    if declared and not (content.isascii() or re.match("(?i)utf-?8|charset", declared[1])):
        raise InputError(
            f"{path}: the file declares the encoding {declared[1]}, but is written in UTF-8; "
            "write charset=UTF-8 in its header"
        )
    try:
        return pofile(f"{content}\n".encode())
    except AttributeError:  # how the parser stumbles over this
        problem = "an entry with msgid_plural lacks msgstr[0]; msgfmt can say which"
        raise InputError(f"{path}: not a valid PO file: {problem}") from None
    except (ValueError, LookupError) as error:
        raise InputError(f"{path}: not a valid PO file: {error}") from None


def _mo(path: Path) -> Any:
    from translate.storage.base import ParseError  # slow to import
    from translate.storage.mo import mofile

    _refuse_if_too_large(path)
    try:
        with opened(path) as file:
            content = file.read()
        if not content.endswith(b"\0"):  # which ends each string
            raise ValueError("it is cut off")
        catalogue = mofile()
        catalogue.parse(content)
        return catalogue
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: the file declares the encoding {error.encoding}, but is not written in it; "
            "correct charset in its PO file, and compile that again"
        ) from None
    except (ValueError, LookupError, ParseError, struct.error) as error:
        raise InputError(f"{path}: not a valid MO file: {error}; use its PO file") from None


def _refuse_if_too_large(path: Path) -> None:
    with opened(path) as file:
        file.seek(MAX_BYTES)
        if file.read(1):
            raise InputError(f"{path} has over {MAX_BYTES:,} bytes; split it, or convert it to TMX")


def _units(path: Path, catalogue: Any, wanted: Wanted) -> Iterator[Unit]:
    """A unit for each entry, and for each form of a plural. A fuzzy entry is unreviewed."""
    is_reversed = wanted.is_reversed(path, None, catalogue.parseheader().get("Language") or None)
    singular = _singular_form(catalogue.getheaderplural()[1])
    filled = (entry for entry in catalogue.units if entry.istranslatable() and entry.target)
    is_keyed = are_keyed([(str(entry.source), str(entry.target)) for entry in filled])
    for entry in catalogue.units:
        if entry.istranslatable():
            source, target, context = str(entry.source), str(entry.target), entry.getcontext() or ""
            mark, sources, units = (
                "fuzzy" if entry.isfuzzy() else None,
                getattr(entry.source, "strings", []),
                [],
            )
            if len(sources) > 1 or entry.hasplural():
                forms = [] if mark else list(map(str, entry.target.strings))
                units = [
                    Unit(str(sources[-1]), form, plural_context(context, number), is_variant=True)
                    for number, form in enumerate(forms)
                ]
                target = "".join(map(str, entry.target.strings[singular : singular + 1]))
            units.append(Unit(source, unless_marked(target, mark), context))
            if is_keyed:
                units = [unit._replace(first=KeyAsSource()) for unit in units]
            yield from map(Unit.turned, units) if is_reversed else units


def _singular_form(plural: str | None) -> int:
    """Which msgstr is for one thing; in Arabic the first is for none."""
    try:
        return gettext.c2py(plural or "0")(1)
    except ValueError:  # a template's placeholder
        return 0
