"""Date patterns such as `MMM d, yyyy`, whose letters are code for a program."""

import re

_LONGEST = 80  # characters
# The fields of CLDR, Moment, .NET and PHP: a letter, or a run of one letter.
_FIELD = re.compile(r"([yYMdDEHhmsSLlZzxXQwWkKectfG])\1+|LTS?|[DMdQw]o|jS|[A-Za-z]")
_LITERAL = re.compile(r"'[^']*'|\[[^\[\]]*\]")
_SEPARATORS = re.compile(r"[\s,./:()年月日時分秒년월일-]+")
_TELLING = re.compile(r"yy|YY|MM|dd|DD|EEE|HH|hh|mm|LL|LT|\b[YyMmdjFHhg]\W{1,2}[YyMmdjFia]")

# A pattern that a sentence quotes: "Enter the date as YYYY-MM-DD".
_PART = r"(?:yyyy|yy|mmm|mm|dd|hh|ss)"
IN_SENTENCE = rf"(?i:\b{_PART}(?:[-/.:]{_PART}){{1,2}}\b)"


def is_date_pattern(message: str) -> bool:
    if len(message) > _LONGEST or not _TELLING.search(fields := _LITERAL.sub(" ", message)):
        return False
    return all(map(_is_fields, filter(None, _SEPARATORS.split(fields))))


def literal_words(pattern: str) -> list[str]:
    """The words that a pattern prints as they are, such as the `at` of `d MMM 'at' HH:mm`."""
    return [text for text in _LITERAL.findall(pattern) if sum(map(str.isalpha, text)) > 1]


def _is_fields(word: str) -> bool:
    """Fields touch only if they are runs, as in `yyyyMMddTHHmm`; otherwise any word would do."""
    fields = [field[0] for field in _FIELD.finditer(word)]
    is_telling = len(fields) == 1 or all(len(field) > 1 or field in "TZ" for field in fields)
    return "".join(fields) == word and is_telling
