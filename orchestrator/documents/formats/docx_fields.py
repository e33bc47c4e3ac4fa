"""Word's fields: an instruction, such as `PAGE` or `REF _Ref1`, and the result last shown."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from orchestrator.documents.xml import Element

_MAX_RUNS = 200
_NUMBER_SWITCH = re.compile(r"\\[nrw]\b")  # the reference shows a paragraph's number

FieldKind = Literal[
    "link",  # its result is part of the sentence around it
    "reference",  # it repeats text from elsewhere in the file
    "entry",  # of an index or a table of contents; it shows nothing
    "computed",  # Word fills it in: a page number, a date
]


def field_kind(instruction: str) -> FieldKind:
    name = "".join(instruction.upper().split()[:1])
    if name in ("HYPERLINK", "TOC"):
        return "link"
    if name in ("REF", "STYLEREF") and not _NUMBER_SWITCH.search(instruction):
        return "reference"
    return "entry" if name in ("XE", "TC", "TA", "RD", "SET") else "computed"


class Field(NamedTuple):
    """A field that is spread over runs. Of a link, which may be long, only the `head` is taken."""

    instruction: str
    head: Sequence[Element]
    result: Sequence[Element] = ()
    tail: Sequence[Element] = ()

    @property
    def runs(self) -> list[Element]:
        return [*self.head, *self.result, *self.tail]


def field_at(children: Sequence[Element], start: int) -> Field | None:
    """The field that begins with this child of a paragraph, if one does."""
    depth, instruction, result_start = 0, "", None
    for place in range(start, min(start + _MAX_RUNS, len(children))):
        child = children[place]
        marks = [mark.get(f"{child.prefix}fldCharType") for mark in child.elements("fldChar")]
        if place == start and "begin" not in marks:
            return None
        depth += marks.count("begin") - marks.count("end")
        instruction += "".join(element.text for element in child.elements("instrText"))
        if depth <= 0:
            middle = place if result_start is None else result_start
            return Field(instruction, children[start:middle], children[middle:place], [child])
        if "separate" in marks and depth == 1:
            result_start = place + 1
            if field_kind(instruction) == "link":
                return Field(instruction, children[start:result_start])
    return None
