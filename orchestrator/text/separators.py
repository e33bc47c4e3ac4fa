"""Separators that a reader of the translation would misread: 1,500 is one and a half in German."""

import re
from collections.abc import Iterator

from babel import Locale
from babel.numbers import format_decimal, get_decimal_symbol, get_group_symbol

from orchestrator.languages import Direction
from orchestrator.text.changes import Change, Correction, locale_of
from orchestrator.text.numbers import NUMBER, Number, digits_of

_ALWAYS_GROUP = " \xa0\u202f\u2009'’"
_LONGEST = 24  # characters
_ARGUMENTS = re.compile(r"\w\(")  # as in move(100,200)
# What makes the number after it a label, whose dot is no separator: version 2.100, § 4.100.
_LABEL = re.compile(
    r"(?:\b(?:v|versi[oó]n|versione|versiunea|versie|versão|verze|wersja|версия|build"
    r"|section|sección|abschnitt|chapter|chapitre|kapitel|article|paragraph|clause|rule|table"
    r"|(?:art|no|nr|sec)\.)|§) ?\Z",
    re.IGNORECASE,
)
_NAME = re.compile(r"\w [A-Z][a-z]\w* \Z")  # as in "Get VS Code 1.100", but not EUR 1.250
_REACH = 24  # characters before a number, in which those two are looked for


def changed_separators(source: str, output: str, direction: Direction) -> Iterator[Change]:
    """Numbers with thousands, or with three decimals, that lack the target's separators.

    Others cannot be misread, and 3.11 may be a version. Nor can 192.168.100.200 if it is copied.
    """
    source_locale, target_locale = map(locale_of, direction)
    if not (source_locale and target_locale):
        return
    unmatched = list(NUMBER.finditer(output))
    for number in NUMBER.finditer(source):
        text, value = number["digits"], _value(number["digits"], source_locale)
        same = [other for other in unmatched if digits_of(other) == digits_of(number)]
        if not (value and same):
            continue
        right = [other for other in same if _value(other["digits"], target_locale) == value]
        unmatched.remove(written := (right or same)[0])
        marks = re.findall(r"\D", text)
        whole, decimals = value
        is_at_risk = len(marks) > bool(decimals) or len(decimals) == 3
        is_list = len(marks) > 1 and not decimals
        is_rightly_copied = written["digits"] == text and (is_list or _is_label(number, decimals))
        is_code = _ARGUMENTS.match(source, max(0, number.start() - 2), number.start())
        if right or not is_at_risk or is_rightly_copied or is_code:
            continue
        if written["digits"].isascii():
            digits = format_decimal(int(whole), locale=target_locale)
            digits += get_decimal_symbol(target_locale) + decimals if decimals else ""
            yield Change(*number.span(), Correction(*written.span("digits"), digits))


def _is_label(number: Number, decimals: str) -> bool:
    """Whether a number names a version or a part of a text, and so counts nothing."""
    before = number.string[max(0, number.start() - _REACH) : number.start()]
    is_labelled = _LABEL.search(before) or (decimals and _NAME.search(before))
    return bool(is_labelled) and number["digits"].replace(".", "").isdigit()


def _value(text: str, locale: Locale) -> tuple[str, str] | None:
    """The digits before and after the decimal mark, if the number is well formed in `locale`."""
    group = f"[{re.escape(get_group_symbol(locale))}{_ALWAYS_GROUP}]"
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|[1-9]\d*|0"
    pattern = rf"({whole})(?:{re.escape(get_decimal_symbol(locale))}(\d+))?"
    match = re.fullmatch(pattern, text, re.ASCII) if len(text) <= _LONGEST else None
    return (re.sub(r"\D", "", match[1]), match[2] or "") if match else None
