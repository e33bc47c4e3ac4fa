"""What the states and inline codes of XLIFF mean, for reading corpora and for translating files.

A mark is an attribute that speaks against a translation, spelled as the user can search for it.
TMX shares the inline codes of XLIFF 1.2.
"""

import re
from collections.abc import Mapping

# What a machine's translation is written with: on the target in XLIFF 1.2, on the segment in 2.
FOR_REVIEW_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
FROM_MEMORY_1 = FOR_REVIEW_1 | {"state-qualifier": "tm-suggestion"}
FOR_REVIEW_2 = {"state": "translated", "subState": "lingraft:needs-review"}

UNTRANSLATED = {"new", "needs-translation", "initial"}
_SIGNED_OFF = {"final", "signed-off", "reviewed"}

TRADOS_UNCONFIRMED = {"Unspecified", "Draft", "RejectedTranslation", "RejectedSignOff"}
MEMOQ_UNCONFIRMED = {
    "NotStarted",
    "PreTranslated",
    "PartiallyEdited",
    "MachineTranslated",
    "AssembledFromFragments",
    "Rejected",
}

# Values are judged by their words, since tools add their own (x-…) and every subState is one.
_REJECTED = re.compile(r"\breject")
_SUGGESTED = re.compile(r"\bsuggest")
_UNFINISHED = re.compile(
    r"\b(?:needs?|pending|draft|fuzzy|mt|nmt|machine|(?:pre|auto) ?translat\w+|(?:for|in|to) review"
    r"|(?:un|not ?)(?:reviewed|approved|confirmed|translated|finished))\b"
)
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")

# Inline elements that stand for the original file's own markup. All others wrap text.
# Those that open or close a phrase have the attributes that pair them, in order of preference.
OPENING_CODES = {"bpt": ("rid", "id"), "bx": ("rid", "id"), "sc": ("id",), "sm": ("id",)}
CLOSING_CODES = {
    "ept": ("rid", "id"),
    "ex": ("rid", "id"),
    "ec": ("startRef",),
    "em": ("startRef",),
}
STANDALONE_CODES = {"ph", "x", "ut"}
CODES = {*OPENING_CODES, *CLOSING_CODES, *STANDALONE_CODES, "it", "cp"}
CODE_MARK = re.compile(r"\{#(\d+)\}")  # see `code_mark`
BREAK_TYPES = {"lb", "pb", "xlf:lb", "xlf:pb"}  # of a line or a page


def code_mark(number: int) -> str:
    """How a translation memory spells the source's inline code of this number: as a placeholder."""
    return f"{{#{number}}}"


def code_types(attributes: Mapping[str, str]) -> set[str]:
    """What an inline code says that it is, in the terms of TMX, XLIFF 1.2 or XLIFF 2."""
    return {attributes[name] for name in ("type", "ctype", "subType") if name in attributes}


def unit_name(attributes: Mapping[str, str]) -> str:
    """What a unit is called, which is its key in a translation memory."""
    return attributes.get("resname") or attributes.get("name") or attributes.get("id", "")


def is_signed_off(state: str, approved: str | None) -> bool:
    return state in _SIGNED_OFF or approved == "yes"


def xliff_mark(attributes: Mapping[str, str]) -> str | None:
    """The mark among `state`, `state-qualifier`, `subState` and `approved`, if there is one.

    Tools leave a qualifier in place when a person moves the state on. So a sign-off outweighs any
    qualifier but a rejection, and `translated` says that a suggestion was taken. It does not
    outweigh the others, because pre-translation sets `translated` too.
    """
    state, approved = attributes.get("state", ""), attributes.get("approved")
    if state in UNTRANSLATED or _finds(state, _REJECTED, _SUGGESTED, _UNFINISHED):
        return f'state="{state}"'
    signed_off = is_signed_off(state, approved)
    for name in ("state-qualifier", "subState"):
        qualifier = attributes.get(name, "")
        if _finds(qualifier, _SUGGESTED):
            is_open = state != "translated"
        else:
            is_open = _finds(qualifier, _UNFINISHED)
        if _finds(qualifier, _REJECTED) or (is_open and not signed_off):
            return f'{name}="{qualifier}"'
    return 'approved="no"' if approved == "no" and not signed_off else None


def _finds(value: str, *patterns: re.Pattern[str]) -> bool:
    """Whether any of the patterns is among the words of an attribute's value."""
    if not value:
        return False
    words = _BETWEEN_WORDS.sub(" ", value).lower()
    return any(pattern.search(words) for pattern in patterns)
