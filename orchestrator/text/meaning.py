"""Checks of what numbers mean: their words, units, dates and separators, by CLDR's data.

A word such as `may` or `second` has other senses, and a right translation can do without it. So
most checks ask for a contradiction: the source's month or unit is missing, and another is there.
"""

import re
from collections.abc import Iterator

from orchestrator.languages import Direction
from orchestrator.text.changes import Change
from orchestrator.text.dates import changed_hours, changed_names, has_month
from orchestrator.text.numbers import NUMBER, digits_of, groups_of, is_hour
from orchestrator.text.numerals import is_spelled_out, spelled_numbers
from orchestrator.text.separators import changed_separators
from orchestrator.text.units import changed_units

_HAS_OTHER_WORDS = {*range(13), 100, 1000}  # both, a dozen, per cent
_LAST_DAY = 31  # smaller numbers also render ordinals, hours and words such as fortnight
_LAST_HOUR = 24
# Half past six is "half seven" in many languages.
_PART_OF_AN_HOUR = re.compile(
    r"\b(?:half past|quarter (?:past|to)|halb|viertel|halv|kwart"
    r"|puoli|fél|půl|wpół|половин\w|пів)\b",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")


def changes(source: str, output: str, direction: Direction) -> list[Change]:
    found = [*_changed_words(source, output, direction), *changed_names(source, output, direction)]
    found += changed_units(source, output, direction)
    if _DIGIT.search(source):
        found += changed_hours(source, output, direction)
        found += changed_separators(source, output, direction)
    return found


def added_numbers(source: str, output: str, language: str) -> list[str]:
    """The numbers of the output that nothing in the source, which is in `language`, explains."""
    if not _DIGIT.search(output):
        return []
    given = list(NUMBER.finditer(source))
    known = {digits_of(number).strip("0") for number in given}
    known |= {group.strip("0") for number in given for group in groups_of(number)}
    known |= {str(number.value).strip("0") for number in spelled_numbers(source, language)}
    has_date = any(map(is_hour, given)) or has_month(source, language)

    def is_explained(number: re.Match[str]) -> bool:
        digits = digits_of(number)
        if len(digits) <= 4 and (int(digits) <= _LAST_DAY or digits.endswith("0")):
            return True  # a round one may be "the nineties", "half" or "thousands"
        is_part = any(digits.endswith(part) or part.endswith(digits) for part in known if part)
        return is_part or digits.strip("0") in known or (has_date and len(groups_of(number)) > 1)

    return [number[0] for number in NUMBER.finditer(output) if not is_explained(number)]


def _changed_words(source: str, output: str, direction: Direction) -> Iterator[Change]:
    """Numbers in words that the output lacks. For a small one, it must have another instead."""
    if not (spelled := spelled_numbers(source, direction.source)):
        return
    given, written = _values(source, direction.source), _values(output, direction.target)
    has_another = bool(written - given - {"0", "1"})  # 1 is an article in many languages
    hours = list(filter(is_hour, NUMBER.finditer(output)))
    written |= {group.lstrip("0") for hour in hours for group in groups_of(hour)}
    tells_time = bool(hours or _PART_OF_AN_HOUR.search(f"{source} {output}"))
    edges = {number.start - 1 for number in spelled} & {number.end for number in spelled}
    for start, end, value in spelled:
        is_alone = edges.isdisjoint((start - 1, end))  # unlike those of "seven thirty"
        if value < 2 or not is_alone or str(value) in written:
            continue
        if tells_time and value <= _LAST_HOUR:
            continue
        is_vague = value in _HAS_OTHER_WORDS
        if has_another or not (is_vague or is_spelled_out(value, output, direction.target)):
            yield Change(start, end, digits=str(value))


def _values(text: str, language: str) -> set[str]:
    spelled = {str(number.value) for number in spelled_numbers(text, language)}
    return spelled | {digits_of(number) for number in NUMBER.finditer(text)}
