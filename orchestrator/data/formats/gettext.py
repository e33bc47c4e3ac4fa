"""Gettext catalogues."""

import gettext
from collections.abc import Iterator
from pathlib import Path

from orchestrator.data.formats.files import Pair, Wanted, text_lines
from orchestrator.errors import InputError

_SCRIPTS = {"latin": "Latn", "cyrillic": "Cyrl"}


def read_po(path: Path, wanted: Wanted) -> Iterator[Pair]:
    """A pair for each entry; of plurals, the singular. A fuzzy entry counts as untranslated."""
    from translate.storage.pypo import pofile  # slow to import

    content = "\n".join(line.replace("\r", " ") for line in text_lines(path))
    try:
        catalogue = pofile(f"{content}\n".encode())
        language, _, modifier = catalogue.parseheader().get("Language", "").partition("@")
        plural = catalogue.getheaderplural()[1]
    except (ValueError, LookupError) as error:
        raise InputError(f"{path}: not a valid PO file: {error}") from None
    if modifier in _SCRIPTS:
        language = f"{language.partition('_')[0]}-{_SCRIPTS[modifier]}"
    is_reversed = wanted.is_reversed(path, None, language or None)
    singular = _singular_form(plural)
    for entry in catalogue.units:
        if entry.istranslatable():
            source, target = str(entry.source), str(entry.target)
            if entry.hasplural():
                target = "".join(map(str, entry.target.strings[singular : singular + 1]))
            target = "" if entry.isfuzzy() else target
            yield (target, source) if is_reversed else (source, target)


def _singular_form(plural: str | None) -> int:
    """Which msgstr is for one thing; in Arabic the first is for none."""
    try:
        return gettext.c2py(plural or "0")(1)
    except ValueError:  # a template's placeholder
        return 0
