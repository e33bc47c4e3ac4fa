"""Text that is not language: code, placeholders and addresses.

Every repetition is bounded or cannot start again inside itself, so each search takes linear time.
"""

import re
from typing import NamedTuple

from orchestrator.formats.placeholders import NAMED, POSITIONAL
from orchestrator.text.sentinels import CLOSING, COUNTS, MOVABLE, OPENING
from orchestrator.text.warnings import SpanKind


class Pattern(NamedTuple):
    kind: SpanKind
    expression: re.Pattern[str]
    is_ordered: bool = False  # its meaning depends on its place among its like, as for `%s`
    is_readable: bool = False  # a model reads it as it is at first; other spans are called opaque


def _pattern(kind: SpanKind, *alternatives: str, **traits: bool) -> Pattern:
    return Pattern(kind, re.compile("|".join(alternatives)), **traits)


# Where an address ends: at a space, a quote or punctuation of a script without spaces.
_IN_ADDRESS = r"[^\s<>\"()\[\]“”„«»’\u3000-\u303f\uff00-\uffef]"
_ADDRESS = rf"(?:{_IN_ADDRESS}|\({_IN_ADDRESS}{{0,200}}\)|\[{_IN_ADDRESS}{{0,200}}\])+"
_NOT_PUNCTUATION = r"(?<![.,;:!?'*…])"
_NAME = r"[\w.~%@+-]+"

# In order of precedence.
PATTERNS = [
    _pattern("code", f"[{chr(MOVABLE[0])}-{chr(COUNTS[-1])}]"),
    _pattern("placeholder", f"[{chr(OPENING[0])}-{chr(CLOSING[-1])}]", is_ordered=True),
    _pattern("code", r"(?<!`)(`{1,3})(?!`).{1,1000}?(?<!`)\1(?![`A-Za-z])"),
    _pattern(  # tags in plain text
        "placeholder",
        r"</?(?:[A-Za-z][\w:-]{0,40}|\d{1,3})(?:\s[^<>=]{1,100}=[^<>]{0,1000})?\s?/?>",
        r"\[X\d{1,6}X\]",  # what Weblate sends for a tag or a placeholder
        is_ordered=True,
    ),
    _pattern(
        "address",
        rf"(?:(?<![A-Za-z])[A-Za-z][A-Za-z+]{{1,15}}://|\bwww\.|\bmailto:){_ADDRESS}{_NOT_PUNCTUATION}",
        r"(?<![A-Za-z0-9.+_-])(?:[A-Za-z0-9.+_-]{1,64}|\b[\w.+-]{1,64})@[\w-]{1,63}(?:\.[a-zA-Z0-9-]{1,63})+",
        # On Windows. A folder's name may have spaces, as in C:\Program Files\.
        rf"(?:(?<![A-Za-z%$)])[A-Za-z]:\\|(?<![\w\\])\\\\|%\w{{1,40}}%\\)"
        rf"(?:[\w.$-]{{1,60}}(?: [\w()]{{1,30}}){{0,3}}\\+)*{_IN_ADDRESS}*{_NOT_PUNCTUATION}",
        rf"(?<![^\s\"'(\[=“„«])(?<!\d )(?:~|\.{{1,2}}|\$\w{{1,40}})?"
        rf"/[A-Za-z._]{_IN_ADDRESS}*{_NOT_PUNCTUATION}",
        rf"(?<![\w.~%@+/\\-])(?:{_NAME}[/\\])+[\w-]*\.[A-Za-z]\w{{0,7}}\b",  # src/main.py
        rf"(?<=\]\(){_ADDRESS}(?=[) ])",  # the target of a Markdown link
    ),
    _pattern("placeholder", *NAMED),
    _pattern("placeholder", *POSITIONAL, is_ordered=True),
    _pattern(
        "code",
        r"(?<![\w-])--[a-z][\w-]+",
        r"(?<!\w)(?:__[a-z]+__|_+[A-Za-z0-9]+_[A-Za-z0-9]\w*)",
        r"(?<![\w.])(?:[A-Za-z]\w*\.)*[A-Za-z][A-Za-z0-9]*(?:(?:_[A-Za-z0-9]+)+(?:\(\))?|\(\))",
    ),
    _pattern(
        "address",
        r"(?<![\w.-])[A-Za-z][A-Za-z0-9-]+(?:(?:\.[A-Za-z0-9-]{2,}){2,}|\.[a-z]{2,4}\b)",  # a.txt
        r"(?<![\w/-])(?=[a-z/]*[-\d])[a-z][a-z\d-]*(?:/[a-z\d-]+){2,}",  # not his/her/their
        r"(?<![\w@#])[@#][A-Za-z]\w+",
        is_readable=True,
    ),
    _pattern(  # order numbers and their like, in which a digit comes after a letter or a #
        "code",
        r"(?<![A-Za-z0-9#-])#?(?:\d+-?)?(?:[A-Z]+[-/]?|[A-Za-z]+|(?<=#))\d[A-Za-z0-9]*"
        r"(?:[-/][A-Z0-9]+(?![a-z]))*",
        is_readable=True,
    ),
]
