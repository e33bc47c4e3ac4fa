"""Finding numbers, and telling whether a translation still has them in some right form."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from babel.numbers import get_decimal_symbol

from orchestrator.languages import Direction
from orchestrator.text.changes import locale_of
from orchestrator.text.numerals import is_spelled_out

NUMBER = re.compile(
    r"""
    (?P<sign> (?<![^\s(\[$€£¥₹]) [-−–] [$€£¥₹]? )?
    (?P<digits>
        (?: \d{1,3} (?:[ \xa0\u202f\u2009'’]\d{3}(?!\d))+  # a space joins only thousands
          | \d+
          | (?<![^\s(\[$€£¥₹−-]) \.\d+
        )
        (?: [.,:٫٬]\d+ | (?<!\d{3}) [ ]?h[ ]?\d\d(?!\d) | [千万萬億亿兆만억]+\d* )*
    )
    """,
    re.VERBOSE,
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?P<mark>[^\d:h])(?:\d{2,3}(?P=mark))*\d{3}")
_DATE = re.compile(r"\d\d?\.\d\d?\.(?:\d{4}|\d\d)(?![.\d]\d)|\d{4}\.\d\d?\.\d\d?(?!\d)")
# What follows an hour, or the range that it begins: "7 to 9 pm".
CLOCK = re.compile(
    r"(?P<range>(?: ?[-–] ?| \w{1,4} )\d\d?(?:[:.]\d\d)?)? ?"
    r"(?:(?P<half>[ap])\.? ?m\b|uhr\b|uur\b|h\b|heures\b|hod|[時点시])",
    re.IGNORECASE,
)
# Units of counting that are no powers of a thousand, so that 300万 is 3 million.
_OTHER_SCALE = re.compile(r"[\d.,]*(?:[千万萬億亿兆만억]| ?(?:lakh|crore|लाख|करोड))")
_DASH = re.compile(r"[-−–] ?\Z")
_LONGEST_SPELLED = 7  # digits

Number = re.Match[str]  # of `NUMBER`
Reading = tuple[str, ...]  # groups of digits: ("1499", "95") for 1,499.95


def lost_numbers(numbers: Sequence[Number], translation: str, direction: Direction) -> list[Number]:
    """Those of the source's `numbers` that `translation` lacks.

    A number may come back with other separators, in another script's digits, on the other clock
    or spelled out. Each number in the translation answers for one of the source.
    """
    if not numbers:
        return []
    unmatched, lost = list(NUMBER.finditer(translation)), []
    for number in numbers:
        if same := [other for other in unmatched if _is_same(number, other, direction.source)]:
            unmatched.remove(min(same, key=lambda other: other["digits"] != number["digits"]))
        else:
            lost.append(number)
    if unmatched:  # digits that the source does not explain may be a changed number
        return [number for number in lost if not _is_regrouped(number, unmatched)]
    return [number for number in lost if not _is_in_words(number, translation, direction)]


def _is_same(source: Number, target: Number, language: str) -> bool:
    follows_dash = bool(_DASH.search(source.string, max(0, source.start() - 2), source.start()))
    if bool(source["sign"]) != bool(target["sign"]) and not (target["sign"] and follows_dash):
        return False
    if any(_OTHER_SCALE.match(side.string, side.start("digits")) for side in (source, target)):
        return "".join(groups_of(source)).strip("0") == "".join(groups_of(target)).strip("0")
    if not set(_readings(source, language)).isdisjoint(_readings(target)):
        return True
    is_time = is_hour(source) or is_hour(target)
    return is_time and not set(_hours(source)).isdisjoint(_hours(target))


def _readings(number: Number, language: str | None = None) -> Iterator[Reading]:
    """What the digits may mean. Without a language, 1,499 may be a thousand and more or not."""
    text = "".join(str(unicodedata.decimal(c, c)) for c in number["digits"])
    first, *rest = re.findall(r"\d+", "0" + text if text[0] == "." else text)
    readings = [(_plain(first), *rest)]
    grouped = _THOUSANDS.match(text)
    if grouped and not (language and len(rest) == 1 and grouped["mark"] == _decimal_mark(language)):
        readings.append((re.sub(r"\D", "", grouped[0]), *re.findall(r"\d+", text[grouped.end() :])))
    yield from readings
    yield from (reading[:-1] for reading in readings if reading[1:] == ("00",))


def _hours(number: Number) -> Iterator[Reading]:
    """The times of day that a number may be, on the clock of 24 hours."""
    clock = CLOCK.match(number.string, number.end())
    half = clock["half"].lower() if clock and clock["half"] and not clock["range"] else None
    for hour, *minutes in _readings(number):
        if len(hour) <= 2 and int(hour) > 12:
            yield str(int(hour) % 24), *minutes
        elif len(hour) <= 2:
            for offset in {"a": [0], "p": [12], None: [0, 12]}[half]:
                yield str(int(hour) % 12 + offset), *minutes


def is_hour(number: Number) -> bool:
    return ":" in number["digits"] or bool(CLOCK.match(number.string, number.end()))


def _is_regrouped(number: Number, unmatched: Sequence[Number]) -> bool:
    """Whether a number is a date, or part of one, in another order: 5/26/2024 and 26.05.2024."""
    others = [other for other in unmatched if _is_date(number) or _is_date(other)]
    groups = list(map(_plain, groups_of(number)))
    found = {_plain(group) for other in others for group in groups_of(other)}
    return (len(groups) == 1 or _is_date(number)) and found.issuperset(groups)


def _is_date(number: Number) -> bool:
    return bool(_DATE.match(number.string, number.start("digits")))


def _is_in_words(number: Number, translation: str, direction: Direction) -> bool:
    """Whether a number is spelled out, in words that CLDR has."""
    readings = _readings(number, direction.source)
    values = [
        int(whole) for whole, *rest in readings if not rest and len(whole) <= _LONGEST_SPELLED
    ]
    if number["sign"] or not values:
        return False
    return any(is_spelled_out(value, translation, direction.target) for value in values)


def digits_of(number: Number) -> str:
    """Its digits without separators, by which a translation's number is paired with its source."""
    return "".join(groups_of(number)).lstrip("0") or "0"


def groups_of(number: Number) -> list[str]:
    return re.findall(r"\d+", "".join(str(unicodedata.decimal(c, c)) for c in number["digits"]))


def _plain(digits: str) -> str:
    """Digits without the leading zero that a day or an hour may gain or lose. 007 stays."""
    return str(int(digits)) if len(digits) <= 2 else digits


def _decimal_mark(language: str) -> str | None:
    return get_decimal_symbol(locale) if (locale := locale_of(language)) else None
