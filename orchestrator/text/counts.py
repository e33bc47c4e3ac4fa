"""Placeholders that stand for a count. Behind a numeral, a model does not take them for names."""

import re

from orchestrator.text.sentinels import COUNTS

_NUMERIC = re.compile(
    r"%(?:\([\w.]+\)|\d+\$)?[-+#0']{0,3}[\d*]{0,3}(?:\.\d{1,3})?(?:hh|ll|[hlqjzt])?[diuf]"
    r"|\{[\w.]*(?:, ?number\b.*|:[\d,._]{0,8}[dfnDFN]\d?)\}|%L?n|#"
)
_NAME = re.compile(r"[%$:{(\s]{1,4}([A-Za-z][\w.]*)(?:\)s|[%}\s]{0,4})")
_NAMELESS = re.compile(r"%(?:\d\$)?[s@]|%L?\d|\{\d?\}")
_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")  # of itemCount and ITEM_COUNT
_COUNT_WORDS = frozenset("n num number count cnt total amount qty quantity limit max min".split())

_BEFORE = re.compile(r"(?:^|[\s(])\Z")
_NAMES_A_THING = re.compile(r"\b(?:the|your|my|our|this) \Z", re.IGNORECASE)
_AFTER = re.compile(r"$|\s|[.,;:!?)](?!\S)")
# An English noun is told from a verb by what follows it: "%s files found", but "%s wants to".
_ENDS_PHRASE = r"(?: ?$|[.,;:!?)]| (?:of|per|ago|left|found|remaining|will|[a-z]+ed|{})\b)"
_PLURAL = re.compile(r" ([a-z]{2,30}(?<![isua])s)" + _ENDS_PHRASE.format("are|were|have"))
_SINGULAR = re.compile(
    r" (?!people|children|more)[a-z]{3,30}(?<!s)(?<!ed)(?<!ing)" + _ENDS_PHRASE.format("is|was|has")
)
_REACH = 8  # characters before a placeholder


def is_count(text: str, start: int, end: int) -> bool:
    """Whether the placeholder between these places is a number, and stands as a word."""
    before, placeholder = text[max(0, start - _REACH) : start], text[start:end]
    if not (_BEFORE.search(before) and _AFTER.match(text, end)):
        return False
    if is_numeric(placeholder):
        return True
    plural, name = _PLURAL.match(text, end), _NAME.fullmatch(placeholder)
    if not plural or _NAMES_A_THING.search(before):
        return False
    return bool(_NAMELESS.fullmatch(placeholder) or (name and name[1].endswith(plural[1])))


def is_numeric(placeholder: str) -> bool:
    """Whether its type or its name makes a placeholder a number: `%d`, `{fileCount}`, ICU's `#`."""
    if _NUMERIC.fullmatch(placeholder) or (len(placeholder) == 1 and ord(placeholder) in COUNTS):
        return True
    name = _NAME.fullmatch(placeholder)
    parts = [part.lower() for part in _PARTS.findall(name[1])] if name else []
    return bool(parts) and (parts[-1] in _COUNT_WORDS or parts[0] in ("n", "num"))


def counts_one(text: str, end: int) -> bool:
    """Whether a singular follows a count, as in the first plural form of a catalogue's entry."""
    return bool(_SINGULAR.match(text, end))
