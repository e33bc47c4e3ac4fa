"""The text of a TMX or XLIFF segment, without the codes of the file that it was taken from."""

import html
import re
from collections.abc import Mapping

from lxml import etree

from orchestrator.corpora.readers.xml_stream import Element
from orchestrator.formats.placeholders import AS_INLINE_CODE
from orchestrator.formats.xliff import BREAK_TYPES, CODES, STANDALONE_CODES, code_types

_SPACE_TYPES = BREAK_TYPES | {"x-tab"}
_SPACE_CODE = re.compile(r"<br\b|\\[nt]$|\s+$", re.IGNORECASE)
_MEMOQ_CODE = re.compile(r'<mq:[^>]*?\bval="([^"]*)"')


def text_of(element: Element | None, originals: Mapping[str, str] = {}) -> str:
    """A segment's text. `originals` are the codes that an XLIFF 2 unit keeps apart, by id."""
    if element is None:
        return ""
    parts = [element.text or ""]
    for child in element:
        if isinstance(child.tag, str) and not _is_deleted(child):
            is_code = etree.QName(child).localname in CODES
            parts.append((_in_place_of if is_code else text_of)(child, originals))
        parts.append(child.tail or "")
    return "".join(parts)


def attribute(element: Element, name: str) -> str | None:
    """The value of a tool's own attribute, whatever its namespace."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), None)


def _is_deleted(element: Element) -> bool:
    """Whether an element is a tracked deletion, as Trados and memoQ mark it."""
    return element.get("mtype") == "x-sdl-deleted" or attribute(element, "tctype") == "del"


def _in_place_of(code: Element, originals: Mapping[str, str]) -> str:
    """The text for an inline code: a placeholder stays, a break is a space, formatting goes."""
    name = etree.QName(code).localname
    original = code.text or originals.get(code.get("dataRef"), "")
    if wrapped := _MEMOQ_CODE.match(original):
        original = html.unescape(wrapped[1])
    if name in STANDALONE_CODES:
        for spelling in (original, *map(code.get, ("equiv-text", "disp", "equiv"))):
            if spelling and AS_INLINE_CODE.fullmatch(spelling.strip()):
                return str(spelling)
    is_space = name == "cp" or code_types(code.attrib) & _SPACE_TYPES or _SPACE_CODE.match(original)
    return " " if is_space else ""
