"""Whether a number keeps its unit, its currency and its million, by CLDR's names for them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from babel import Locale
from babel.numbers import get_currency_name
from babel.units import format_unit

from orchestrator.languages import Direction, primary
from orchestrator.text.changes import Change, Correction, locale_of
from orchestrator.text.inflection import fold
from orchestrator.text.numbers import NUMBER, digits_of
from orchestrator.text.numerals import spelled_numbers
from orchestrator.text.scripts import is_word_boundary

# Only another unit of the same kind contradicts one, so that `5 in` and `5m` may mean other things.
_MEASURES = {
    "length": "millimeter centimeter meter kilometer inch foot yard mile nautical-mile",
    "area": "square-meter square-kilometer square-foot square-mile hectare acre",
    "mass": "microgram milligram gram kilogram tonne ounce pound stone",
    "volume": "milliliter liter teaspoon tablespoon fluid-ounce cup pint quart gallon",
    "speed": "kilometer-per-hour mile-per-hour knot",
    "temperature": "celsius fahrenheit",
    "duration": "millisecond second minute hour day week month year",
    "digital": "kilobyte megabyte gigabyte terabyte kilobit megabit gigabit",
}
# Each has two currencies, whose names have its word in common.
_CURRENCIES = {
    "$": ("USD", "CAD"),
    "€": ("EUR", "EUR"),
    "£": ("GBP", "EGP"),
    "¥": ("JPY", "JPY"),
    "₹": ("INR", "PKR"),
    "₽": ("RUB", "BYN"),
    "crown": ("DKK", "NOK"),
    "franc": ("CHF", "BIF"),
    "leu": ("RON", "MDL"),
}
_SCALES = [str(10**power) for power in (6, 9, 12)]
_COUNTS = (1, 2, 5, 25)  # which between them take most plural forms
_LONGEST_NAME = 32
_LONGEST_ENDING = 3
_GAP = re.compile(r"[ \xa0\u202f-]?")
_SPACES = str.maketrans("\xa0\u202f", "  ")


class _Unit(NamedTuple):
    kind: str
    name: str


class _Quantity(NamedTuple):
    """A number with a unit. A name may mean several, as `pounds` does."""

    digits: str
    units: frozenset[_Unit]
    number: tuple[int, int]
    name: tuple[int, int]

    @property
    def span(self) -> tuple[int, int]:
        return min(self.number + self.name), max(self.number + self.name)


def changed_units(source: str, output: str, direction: Direction) -> Iterator[Change]:
    """Numbers that have another unit of the same kind, or have changed places with each other."""
    if not (given := list(_quantities(source, direction.source, inflected=False))):
        return
    written = list(_quantities(output, direction.target, inflected=True))
    unexplained = [one for one in written if not any(_agree(one, other) for other in given)]
    numbers = {quantity.digits for quantity in given}
    for quantity in (one for one in given if not any(_agree(one, other) for other in written)):
        if any(other.digits in numbers and other.units & quantity.units for other in unexplained):
            yield Change(*quantity.span)
            continue
        for other in (other for other in unexplained if other.digits == quantity.digits):
            kinds = {unit.kind for unit in other.units}
            if meant := [unit for unit in quantity.units if unit.kind in kinds]:
                name = _name_for(meant[0], other, output, direction.target)
                is_certain = len(meant) == 1 and name
                yield Change(*quantity.span, Correction(*other.name, name) if is_certain else None)
                break


def _agree(one: _Quantity, other: _Quantity) -> bool:
    return one.digits == other.digits and bool(one.units & other.units)


def _quantities(text: str, language: str, inflected: bool) -> Iterator[_Quantity]:
    numbers = [(*number.span("digits"), digits_of(number)) for number in NUMBER.finditer(text)]
    numbers += [(start, end, str(value)) for start, end, value in spelled_numbers(text, language)]
    for start, end, digits in numbers:
        if (symbol := text[start - 1 : start]) in _CURRENCIES:
            units = frozenset([_Unit("currency", symbol)])
            yield _Quantity(digits, units, (start, end), (start - 1, start))
        gap = _GAP.match(text, end)
        first = gap.end() if gap else end
        for last in range(min(len(text), first + _LONGEST_NAME), first, -1):
            if is_word_boundary(text, last) and (
                units := _units_named(text[first:last], language, inflected)
            ):
                yield _Quantity(digits, units, (start, end), (first, last))
                break


def _units_named(name: str, language: str, inflected: bool) -> frozenset[_Unit]:
    """An abbreviation counts only in its own case. A word may have an ending, if `inflected`."""
    names, name = _names(language), name.translate(_SPACES)
    word = fold(name) if len(name) > 2 else name
    endings = range(1, _LONGEST_ENDING + 1) if inflected and word.isalpha() else ()
    stems = (word[:-ending] for ending in endings if len(word) - ending > _LONGEST_ENDING)
    return next(
        (frozenset(names[key]) for key in (name, word, *stems) if key in names), frozenset()
    )


@cache
def _names(language: str) -> dict[str, set[_Unit]]:
    names = defaultdict[str, set[_Unit]](set)
    spellings = ("en", "en-GB") if primary(language) == "en" else (language,)
    for locale in filter(None, map(locale_of, spellings)):
        for unit, name in _named_units(locale):
            names[name.translate(_SPACES)].add(unit)
            if len(name) > _LONGEST_ENDING:
                names[fold(name).translate(_SPACES)].add(unit)
    names["kilo"] = names["kilos"] = {_Unit("mass", "kilogram")}
    return {name: units for name, units in names.items() if name}


def _named_units(locale: Locale) -> Iterator[tuple[_Unit, str]]:
    for kind, units in _MEASURES.items():
        for unit in (_Unit(kind, name) for name in units.split()):
            yield from ((unit, _measure_name(unit, n, locale, False)) for n in _COUNTS)
            yield from ((unit, _measure_name(unit, n, locale, True).rstrip(".")) for n in (1, 25))
    for symbol, codes in _CURRENCIES.items():
        for count in _COUNTS:
            one, other = (
                re.split(r"[\s-]", fold(get_currency_name(c, count, locale))) for c in codes
            )
            words = {word for word in {*one} & {*other} if len(word) > 2}
            yield from ((_Unit("currency", symbol), name) for name in words)
        yield from [(_Unit("currency", symbol), symbol)] if len(symbol) == 1 else []
    for scale in _SCALES:
        yield from ((_Unit("scale", scale), _scale_name(scale, n, locale)) for n in _COUNTS)


def _name_for(unit: _Unit, wrong: _Quantity, output: str, language: str) -> str:
    """What to write in the place of a wrong unit: a word for a word, and a symbol for a symbol."""
    if not (locale := locale_of(language)):
        return ""
    has_decimals = re.search(r"[.,]\d\d?$", output[slice(*wrong.number)])
    count = Decimal("2.5") if has_decimals else Decimal(wrong.digits[-9:])
    if unit.kind == "currency":
        return unit.name if len(unit.name) == 1 else ""
    if unit.kind == "scale":
        return _scale_name(unit.name, count, locale)
    name = output[slice(*wrong.name)]
    return _measure_name(unit, count, locale, is_short=len(name) <= 2 or "/" in name)


def _measure_name(unit: _Unit, count: int | Decimal, locale: Locale, is_short: bool) -> str:
    """What CLDR writes after the number. Nothing, in a language that puts it first."""
    key = f"{unit.kind}-{unit.name}"
    if key not in locale.unit_display_names:
        return ""
    text = format_unit(count, key, "short" if is_short else "long", "0.#", locale)
    match = re.fullmatch(r"[\d.,]+\s?(.+)", text)
    return match[1] if match and key not in text else ""


def _scale_name(scale: str, count: int | Decimal, locale: Locale) -> str:
    """Million, billion or trillion. Nothing in a language that counts by ten thousands."""
    formats = locale.compact_decimal_formats.get("long", {})
    pattern = formats.get(locale.plural_form(count), {}).get(scale) or formats.get("other", {}).get(
        scale
    )
    match = re.fullmatch(r"0\s(\D+)", pattern.pattern) if pattern else None
    return match[1] if match else ""
