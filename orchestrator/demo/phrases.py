"""Parallel phrases, generated from templates over the CLDR data in Babel."""

import random
from collections.abc import Callable, Sequence
from datetime import date, timedelta

from babel import Locale
from babel.dates import format_date, format_timedelta
from babel.lists import format_list
from babel.numbers import format_currency
from babel.units import format_unit

from orchestrator.formats.lines import normalize

Phrase = dict[str, str]  # by language
_Wording = Callable[[str], str]  # one meaning, in whichever language is asked for

_UNITS = "meter kilometer mile gram kilogram liter hectare watt calorie gigabyte".split()
_CURRENCIES = "EUR USD GBP JPY INR CHF RON BRL".split()
_PLACES = """
    AR AT AU BE BG BR CA CH CN CZ DE DK EG ES FI FR GR HU IE IN IT JP KE LK MA MX NL NO PL PT RO SE
""".split()


def generate(languages: Sequence[str], count: int, seed: int = 0) -> list[Phrase]:
    """`count` phrases, no two of which are the same in the first language."""
    chance = random.Random(seed)
    phrases: dict[str, Phrase] = {}
    while len(phrases) < count:
        wording = chance.choice([*_SIMPLE, _combined, _combined])(chance)
        if (key := wording(languages[0])) not in phrases:
            phrases[key] = {code: normalize(wording(code)) for code in languages}
    shuffled = list(phrases.values())
    chance.shuffle(shuffled)  # the kinds with few phrases run out early
    return shuffled


def _date(chance: random.Random) -> _Wording:
    day = date(2020, 1, 1) + timedelta(days=chance.randrange(3650))
    style = chance.choice(["long", "full"])
    return lambda code: format_date(day, style, locale=code)


def _duration(chance: random.Random) -> _Wording:
    unit = chance.choice(["second", "minute", "hour"])
    delta = timedelta(**{f"{unit}s": chance.choice([-1, 1]) * chance.randint(1, 23)})
    return lambda code: format_timedelta(delta, threshold=1, add_direction=True, locale=code)


def _measure(chance: random.Random) -> _Wording:
    number, unit = chance.randint(1, 99), chance.choice(_UNITS)
    return lambda code: format_unit(number, unit, locale=code)


def _amount(chance: random.Random) -> _Wording:
    number, currency = chance.randint(2, 99), chance.choice(_CURRENCIES)
    return lambda code: format_currency(
        number, currency, "0", locale=code, currency_digits=False, format_type="name"
    )


def _place(chance: random.Random) -> _Wording:
    territory = chance.choice(_PLACES)
    return lambda code: str(Locale.parse(code).territories[territory])


_SIMPLE = (_date, _duration, _measure, _amount, _place)


def _combined(chance: random.Random) -> _Wording:
    parts = [kind(chance) for kind in chance.sample(_SIMPLE, 2)]
    return lambda code: format_list([part(code) for part in parts], locale=code)
