"""Separators that a reader of the translation would misread: 1,500 is one and a half in German."""

import re
from collections.abc import Iterator

from babel import Locale
from babel.numbers import format_decimal, get_decimal_symbol, get_group_symbol

from orchestrator.languages import Direction
from orchestrator.text.changes import Change, Correction, locale_of
from orchestrator.text.numbers import NUMBER, digits_of

_ALWAYS_GROUP = " \xa0\u202f\u2009'’"
_LONGEST = 24  # characters
_ARGUMENTS = re.compile(r"\w\(")  # as in move(100,200)


def changed_separators(source: str, output: str, direction: Direction) -> Iterator[Change]:
    """Numbers with thousands, or with three decimals, that lack the target's separators.

    Others cannot be misread, and 3.11 may be a version. Nor can 192.168.100.200 if it is copied.
    """
    here, there = map(locale_of, direction)
    if not (here and there):
        return
    unmatched = list(NUMBER.finditer(output))
    for number in NUMBER.finditer(source):
        text, value = number["digits"], _value(number["digits"], here)
        written = next((n for n in unmatched if digits_of(n) == digits_of(number)), None)
        if not (value and written):
            continue
        unmatched.remove(written)
        marks = re.findall(r"\D", text)
        whole, decimals = value
        is_at_risk = len(marks) > bool(decimals) or len(decimals) == 3
        is_copied_list = written["digits"] == text and len(marks) > 1 and not decimals
        is_code = _ARGUMENTS.match(source, max(0, number.start() - 2), number.start())
        if not is_at_risk or is_copied_list or is_code or not written["digits"].isascii():
            continue
        if _value(written["digits"], there) != value:
            right = format_decimal(int(whole), locale=there)
            right += get_decimal_symbol(there) + decimals if decimals else ""
            yield Change(*number.span(), Correction(*written.span("digits"), right))


def _value(text: str, locale: Locale) -> tuple[str, str] | None:
    """The digits before and after the decimal mark, if the number is well formed in `locale`."""
    group = f"[{re.escape(get_group_symbol(locale))}{_ALWAYS_GROUP}]"
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|[1-9]\d*|0"
    pattern = rf"({whole})(?:{re.escape(get_decimal_symbol(locale))}(\d+))?"
    match = re.fullmatch(pattern, text, re.ASCII) if len(text) <= _LONGEST else None
    return (re.sub(r"\D", "", match[1]), match[2] or "") if match else None
