"""Whether months, weekdays and the half of the day survive a translation."""

import re
from collections.abc import Iterator
from functools import cache

from orchestrator.languages import Direction, primary
from orchestrator.text.changes import Change, Correction, locale_of
from orchestrator.text.inflection import fold, shared_length
from orchestrator.text.numbers import CLOCK, NUMBER, Number, groups_of, is_hour
from orchestrator.text.numerals import WORD

Name = tuple[str, int]  # "months" or "days", and which one

_LONGEST_ENDING = 3
_BEFORE, _AFTER = 12, 32  # characters around an hour, in which its time of day is looked for
_HALVES = {"am": "a", "morning": "a", "midnight": "a", "night": "ap"}  # any other is "p"


def has_month(text: str, language: str) -> bool:
    return any(kind == "months" for kind, _ in _inflected_names(text, language))


def changed_names(source: str, output: str, direction: Direction) -> Iterator[Change]:
    """Months and weekdays in whose place the output has another."""
    names = _names(direction.source)
    found = [
        (word, names[key]) for word in WORD.finditer(source) if (key := fold(word[0])) in names
    ]
    if primary(direction.source) == "en":
        found = [(word, name) for word, name in found if word[0][0].isupper()]
    if not found:
        return
    written = _inflected_names(output, direction.target)
    others = {kind for kind, _ in written - _inflected_names(source, direction.source)}
    for word, name in found:
        if name not in written and name[0] in others:
            yield Change(*word.span())


def changed_hours(source: str, output: str, direction: Direction) -> Iterator[Change]:
    """Hours that kept their digits and lost their am or pm, as in 12 Uhr for 12 am."""
    if primary(direction.source) != "en" or not (locale := locale_of(direction.target)):
        return
    written = list(NUMBER.finditer(output))
    for number in NUMBER.finditer(source):
        if not (half := _half_in_english(number)):
            continue
        hour = int(groups_of(number)[0])
        of_24 = hour % 12 + (12 if half == "p" else 0)
        if of_24 != hour and any(_hour(other) in (of_24, of_24 or 24) for other in written):
            continue
        same = [other for other in written if _hour(other) == hour]
        same = list(filter(is_hour, same)) or same
        stated = [_halves_around(other, direction.target) for other in same]
        if not same or any(half in halves for halves in stated):
            continue
        if of_24 == hour:
            if all(stated):
                yield Change(*number.span())
        elif len(same) == 1 and not stated[0] and "H" in locale.time_formats["short"].pattern:
            start = same[0].start("digits")
            end = start + len(groups_of(same[0])[0])
            yield Change(*number.span(), Correction(start, end, str(of_24)))
        else:
            yield Change(*number.span())


def _hour(number: Number) -> int | None:
    first = groups_of(number)[0]
    return int(first) if len(first) <= 2 else None


def _half_in_english(number: Number) -> str | None:
    """`a` or `p`. The first hour of `9 to 5 pm` is in the other half, since it is later."""
    clock, hour = CLOCK.match(number.string, number.end()), _hour(number)
    if not (clock and clock["half"] and hour and hour <= 12):
        return None
    half = clock["half"].lower()
    if not clock["range"]:
        return half
    if not (last := re.match(r"(?: ?[-–] ?| (?:to|and|or|till) )(\d+)", clock["range"])):
        return None
    return half if hour % 12 <= int(last[1]) % 12 else {"a": "p", "p": "a"}[half]


def _halves_around(hour: Number, language: str) -> str:
    """The halves of the day that the words around an hour allow; none if they name no time."""
    text = hour.string
    if (clock := CLOCK.match(text, hour.end())) and clock["half"]:
        return "ap" if clock["range"] else clock["half"].lower()
    after = fold(text[hour.end() : hour.end() + _AFTER])
    before = fold(text[max(0, hour.start() - _BEFORE) : hour.start()])
    # A noun counts only after the hour: "morgen um 7" is tomorrow, and "7 am Morgen" is early.
    for words, context in ((after, "format"), (after, "stand-alone"), (before, "format")):
        for name, halves in _day_periods(language, context):
            if re.search(rf"(?<![a-z]){re.escape(name)}", words):
                return halves
    return ""


@cache
def _day_periods(language: str, context: str) -> list[tuple[str, str]]:
    """The names of the times of day with their halves. Of two that overlap, the longer is first."""
    locale = locale_of(language)
    halves: dict[str, str] = {}
    widths = locale.day_periods[context] if locale else {}
    periods = [entry for entry in widths.get("abbreviated", {}).items() if entry[0] in ("am", "pm")]
    periods += widths.get("wide", {}).items()
    for period, name in sorted(periods, key=lambda entry: entry[0].startswith("night")):
        if not re.fullmatch(r"[ap]\.?\s?m\.?", name, re.IGNORECASE):  # `am` is a German word
            halves.setdefault(fold(name), _HALVES.get(period.rstrip("12"), "p"))
    return sorted(halves.items(), key=lambda entry: -len(entry[0]))


@cache
def _names(language: str) -> dict[str, Name]:
    if not (locale := locale_of(language)):
        return {}
    return {
        fold(name).partition("-")[0]: (kind, number)  # segunda, of segunda-feira
        for kind, table in (("months", locale.months), ("days", locale.days))
        for context in ("format", "stand-alone")
        for number, name in table[context]["wide"].items()
        if " " not in name
    }


def _inflected_names(text: str, language: str) -> set[Name]:
    """A word goes to the name that it has most of: Czech červenci is July, and not červen."""
    names, found = _names(language), set()
    for word in map(fold, WORD.findall(text)):
        shared = {name: shared_length(name, word) for name in names if name[0] == word[0]}
        if shared and (most := shared[name := max(shared, key=shared.__getitem__)]) >= 3:
            has_ending = len(name) > 3 and len(word) - most <= _LONGEST_ENDING
            if word == name or (has_ending and most >= max(4, len(name) - 2)):
                found.add(names[name])
    return found
