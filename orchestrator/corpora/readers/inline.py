"""The text of a TMX or XLIFF segment, without the codes of the file that it was taken from."""

import html
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping

from orchestrator.corpora.readers.files import Unit
from orchestrator.corpora.readers.xml_stream import Element
from orchestrator.formats.placeholders import AS_INLINE_CODE
from orchestrator.formats.xliff import BREAK_TYPES, CODES, STANDALONE_CODES, code_mark, code_types

_SPACE_TYPES = BREAK_TYPES | {"x-tab"}
_SPACE_CODE = re.compile(r"<br\b|\\[nt]$|\s+$", re.IGNORECASE)
_MEMOQ_CODE = re.compile(r'<mq:[^>]*?\bval="([^"]*)"')

_CodeName = tuple[str, str]  # its element, and what tells it from others


def text_of(element: Element | None, originals: Mapping[str, str] = {}) -> str:
    """A segment's text. `originals` are the codes that an XLIFF 2 unit keeps apart, by id."""
    if element is None:
        return ""
    parts = [element.text or ""]
    for child in element:
        if isinstance(child.tag, str) and not _is_deleted(child):
            is_code = _local_name(child) in CODES
            parts.append((_in_place_of if is_code else text_of)(child, originals))
        parts.append(child.tail or "")
    return "".join(parts)


def with_codes(
    unit: Unit, first: Element | None, second: Element | None, originals: Mapping[str, str] = {}
) -> Iterator[Unit]:
    """The unit of two segments and, if they have the same codes, a variant that keeps those."""
    if first is None or second is None or not (len(first) and all(unit.pair)):
        yield unit
        return
    sides = list(_pieces(first)), list(_pieces(second))
    codes = [piece for piece in sides[0] if isinstance(piece, tuple)]
    standalone = first.iter("{*}x", "{*}ph")
    yield unit._replace(lacks_code=not all(_in_place_of(code, originals) for code in standalone))
    if codes and sorted(codes) == sorted(piece for piece in sides[1] if isinstance(piece, tuple)):
        source, target = (_numbered(side, codes) for side in sides)
        yield unit._replace(first=source, second=target, is_variant=True)


def _pieces(element: Element) -> Iterator[str | _CodeName]:
    yield element.text or ""
    for child in element:
        if isinstance(child.tag, str) and not _is_deleted(child):
            name = _local_name(child)
            label = next(filter(None, map(child.get, ("id", "x", "i", "startRef"))), child.text)
            yield name, label or ""
            if name not in CODES:
                yield from _pieces(child)
                yield f"/{name}", label or ""
        yield child.tail or ""


def _numbered(pieces: list[str | _CodeName], codes: list[_CodeName]) -> str:
    """The text with each code's number among `codes`. Those that are alike count up."""
    numbers = defaultdict[_CodeName, deque[int]](deque)
    for number, code in enumerate(codes):
        numbers[code].append(number)
    return "".join(p if isinstance(p, str) else code_mark(numbers[p].popleft()) for p in pieces)


def attribute(element: Element, name: str) -> str | None:
    """The value of a tool's own attribute, whatever its namespace."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), None)


def _is_deleted(element: Element) -> bool:
    """Whether an element is a tracked deletion, as Trados and memoQ mark it."""
    return element.get("mtype") == "x-sdl-deleted" or attribute(element, "tctype") == "del"


def _in_place_of(code: Element, originals: Mapping[str, str]) -> str:
    """The text for an inline code: a placeholder stays, a break is a space, formatting goes."""
    name = _local_name(code)
    original = code.text or originals.get(code.get("dataRef"), "")
    if wrapped := _MEMOQ_CODE.match(original):
        original = html.unescape(wrapped[1])
    if name in STANDALONE_CODES:
        for spelling in (original, *map(code.get, ("equiv-text", "disp", "equiv"))):
            if spelling and AS_INLINE_CODE.fullmatch(spelling.strip()):
                return str(spelling)
    is_space = name == "cp" or code_types(code.attrib) & _SPACE_TYPES or _SPACE_CODE.match(original)
    return " " if is_space else ""


def _local_name(element: Element) -> str:
    """A tag without its namespace. `etree.QName` would fail on a damaged one."""
    return str(element.tag).rpartition("}")[2]
