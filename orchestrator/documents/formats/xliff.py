"""XLIFF 1.2 and 2. A unit that has no translation gets one, marked for review."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from orchestrator.documents import xml
from orchestrator.documents.inline import Code, Piece
from orchestrator.documents.messages import Messages
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.documents.xml import Element
from orchestrator.formats import xliff
from orchestrator.text.warnings import TextWarning

_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(\w+?)(?:_\d+)?")
_AFTER_NOTES = ("originalData", "segment", "ignorable")  # in a unit of XLIFF 2
_LIMITS = ("maxwidth", "maxbytes", "size-unit", "sizeRestriction", "storageRestriction")
_NOT_TEXT = re.compile(r"<(bpt|ept|ph|it)\b[^<>]*(?<!/)>[^<]*</\1>|<[^<>]*>")
_WRAP = re.compile(r"\n[ \t]+")


class _Unit(NamedTuple):
    """A `trans-unit` of XLIFF 1.2 or a `segment` of 2, and whether its white space counts."""

    element: Element
    source: Element
    target: Element | None
    is_preserved: bool
    owner: Element  # has the unit's name and its notes: itself, or the `unit` of XLIFF 2
    limits: Mapping[str, str]  # on its length: its own, or else those of a group around it

    @property
    def is_version_2(self) -> bool:
        return self.element.tag == "segment"

    @property
    def has_text(self) -> bool:
        return self.target is not None and bool(self.target.text.strip())

    @property
    def is_copy(self) -> bool:
        """Whether the target repeats the words of the source."""
        words = self.target.text.split() if self.target else []
        return bool(words) and words == self.source.text.split()

    @property
    def is_untranslated(self) -> bool:
        """Whether the target is missing, empty, or a tool's waiting copy of the source."""
        holder = self.element if self.is_version_2 else self.target or self.element
        state = holder.get("state")
        if xliff.is_signed_off(state, self.element.get("approved")) or not self.source.children:
            return False
        if self.target and not self.has_text:
            return bool(self.source.text.strip()) or not self.target.elements()
        return self.target is None or (state in xliff.UNTRANSLATED and self.is_copy)


def render(source: SourceText, rendering: Rendering) -> str:
    root = xml.parse(source)
    if root.tag != "xliff":
        raise Malformed(f"not XLIFF: its root element is {root.name}", root.line)
    if root.get("version").startswith("2"):
        return source.edited(_edits(root, "srcLang", "trgLang", rendering))
    names = ("source-language", "target-language")
    return source.edited(
        edit for file in root.elements("file") for edit in _edits(file, *names, rendering)
    )


def _edits(parent: Element, source_key: str, target_key: str, rendering: Rendering) -> list[Edit]:
    """Translate the units of `parent`, whose attributes of these names declare its languages."""
    source, target = parent.get(source_key), parent.get(target_key)
    is_template = target in ("", source)
    if (source and not rendering.may_be_source(source)) or not (
        is_template or rendering.is_target(target)
    ):
        stated = (f" from {source}" if source else "") + ("" if is_template else f" to {target}")
        raise Malformed(f"it is{stated}; correct that, or the source and target", parent.line)
    edits = [parent.setting({target_key: rendering.direction.target})] if is_template else []

    units = list(_units(parent, parent.get("translate") != "no", _preserves_space(parent), {}))
    # Targets that only repeat their sources, in a file of no language yet, are no translations.
    has_only_copies = is_template and all(unit.is_copy for unit in units if unit.has_text)
    texts_so_far = defaultdict[int, str](str)  # by owner, whose segments share its limits
    notes: dict[int, tuple[Element, list[str]]] = {}  # by the start of their owner
    for unit in units:
        label = _other_language(unit, target_key, target if is_template else "", rendering)
        if label and unit.has_text and not unit.is_copy:
            wanted = rendering.direction.target
            raise Malformed(
                f"{label} says that this unit's target is not in {wanted}, and it is no copy of "
                f"the source; delete such targets to have the sources translated, or write "
                f"{wanted} there if they are in {wanted}",
                unit.element.line,
            )
        is_stale = unit.is_copy and bool(label or has_only_copies)
        if is_stale or unit.is_untranslated:
            # If the translation is lost, a stale copy must not stay under the new label.
            unit_edits = _without_target(unit) if is_stale else []
            with rendering.at(unit.element.line):
                content = _translated(unit, rendering)
                unit_edits = _filled(unit, content, rendering)
                if unit.limits:
                    texts_so_far[unit.owner.start] += html.unescape(_NOT_TEXT.sub("", content))
                    for limit in _exceeded_limits(unit, texts_so_far[unit.owner.start]):
                        rendering.warn(TextWarning("long", limit))
                if estimate := rendering.estimate:
                    notes.setdefault(unit.owner.start, (unit.owner, []))[1].append(str(estimate))
            edits += unit_edits
    return edits + [_note(owner, "; ".join(texts)) for owner, texts in notes.values()]


def _note(owner: Element, text: str) -> Edit:
    """Put in a note on a unit's translation, which CAT tools show, or replace an earlier one."""
    prefix, notes = owner.prefix, owner.find("notes")
    label = "category" if owner.tag == "unit" else "from"
    note = f'<{prefix}note {label}="lingraft">{xml.escape(text)}</{prefix}note>'
    for earlier in (notes or owner).elements("note"):
        if earlier.get(label) == "lingraft":
            return Edit(earlier.start, earlier.end, note)
    if owner.tag != "unit" or (notes and notes.elements()):
        last = (notes or owner).elements()[-1]
        return Edit(last.end, last.end, last.indent + note)
    first = next(child for child in owner.elements() if child.tag in _AFTER_NOTES)
    start, end = (notes.start, notes.end) if notes else (first.start, first.start)
    return Edit(start, end, f"<{prefix}notes>{note}</{prefix}notes>{'' if notes else first.indent}")


def _other_language(unit: _Unit, key: str, declared: str, rendering: Rendering) -> str | None:
    """The attribute that gives a target another language: its own, or else the file's `key`."""
    if unit.target and (language := unit.target.get("xml:lang")):
        return None if rendering.is_target(language) else f'xml:lang="{language}"'
    return f'{key}="{declared}"' if declared else None


def _preserves_space(element: Element) -> bool:
    return element.get("xml:space") == "preserve"


def _units(
    parent: Element, is_wanted: bool, is_preserved: bool, outer_limits: Mapping[str, str]
) -> Iterator[_Unit]:
    """The units or segments that are for translation."""
    for child in parent.elements():
        wanted = child.attributes.get("translate", "yes" if is_wanted else "no") == "yes"
        preserved = is_preserved or _preserves_space(child)
        named = ((name.rpartition(":")[2], value) for name, value in child.attributes.items())
        limits = {**outer_limits, **{name: value for name, value in named if name in _LIMITS}}
        if child.tag in ("file", "body", "group", "unit"):
            yield from _units(child, wanted, preserved, limits)
        elif child.tag in ("trans-unit", "segment") and wanted:
            if (source := child.find("seg-source") or child.find("source")) is None:
                raise Malformed(f"this {child.tag} has no source", child.line)
            preserved = preserved or _preserves_space(source)
            owner = parent if child.tag == "segment" else child
            yield _Unit(child, source, child.find("target"), preserved, owner, limits)


def _translated(unit: _Unit, rendering: Rendering) -> str:
    pieces = _pieces(unit.source, unit.is_preserved)
    context = xliff.unit_name(unit.owner.attributes)
    return Messages(rendering, xml.escape).translate(*pieces, context=context)


def _exceeded_limits(unit: _Unit, text: str) -> Iterator[str]:
    """The attributes that a translation is too long for."""
    size_unit = unit.limits.get("size-unit", "char")  # tools that leave it out count characters
    for name, value in unit.limits.items():
        if not (most := value.rpartition(",")[2].strip()[:9]).isdecimal():  # or "least,most"
            continue
        if name in ("maxbytes", "storageRestriction") or size_unit == "byte":
            is_exceeded = len(text.encode()) > int(most)
        elif size_unit in ("char", "glyph", "col"):
            is_exceeded = len(text) > int(most)
        else:  # pixels depend on the font; all that is known is that the source fits
            is_exceeded = len(text) > len(unit.source.text)
        if is_exceeded:
            yield f'{name}="{value}"'


def _filled(unit: _Unit, content: str, rendering: Rendering) -> list[Edit]:
    source, target = unit.source, unit.target
    is_recalled = rendering.estimate and rendering.estimate.origin == "memory"
    marks_1 = xliff.FROM_MEMORY_1 if is_recalled else xliff.FOR_REVIEW_1
    name, marks = f"{source.prefix}target", {} if unit.is_version_2 else dict(marks_1)
    if target:
        start, end, opening = (
            target.start,
            target.end,
            re.sub(r"(?<!\s)\s*/>$", ">", target.opening),
        )
        indent = ""
        if (language := target.get("xml:lang")) and not rendering.is_target(language):
            marks["xml:lang"] = rendering.direction.target
    else:
        space = ' xml:space="preserve"' if _preserves_space(source) else ""
        start, end, opening = source.end, source.end, f"<{name}{space}>"
        indent = source.indent
    written = f"{indent}{xml.with_attributes(opening, marks)}{content}</{name}>"
    # An approval, or its denial, was of the text that is replaced.
    return [
        Edit(start, end, written),
        unit.element.setting(xliff.FOR_REVIEW_2 if unit.is_version_2 else {"approved": None}),
    ]


def _without_target(unit: _Unit) -> list[Edit]:
    assert unit.target
    return [
        Edit(unit.target.start, unit.target.end, ""),
        unit.element.setting(dict.fromkeys(("approved", "state", "subState"))),
    ]


def _pieces(parent: Element, is_preserved: bool) -> Iterator[Piece]:
    kept_until = None  # the id of a marker that has begun a stretch not to translate
    for child in parent.children:
        if isinstance(child, str):
            if kept_until:
                yield Code("word", xml.escape(child), child)
            else:
                yield child if is_preserved else _WRAP.sub(" ", child)
        elif kept_until or _is_protected(child):
            yield Code("word", child.raw, child.text)
            if child.tag == "sm":
                kept_until = kept_until or child.get("id")
            elif child.get("startRef") == kept_until:
                kept_until = None
        elif child.tag in ("g", "pc", "mrk") and child.closing:
            is_segment = child.get("mtype") == "seg"
            yield Code("break" if is_segment else "open", child.opening, child.name)
            yield from _pieces(child, is_preserved)
            yield Code("break" if is_segment else "close", child.closing, child.name)
        else:
            yield _code(child)


def _is_protected(element: Element) -> bool:
    return element.get("translate") == "no" or element.get("mtype") == "protected"


def _code(element: Element) -> Code:
    """The code for an element that stands for the original file's markup, or for a variable."""
    if names := xliff.OPENING_CODES.get(element.tag) or xliff.CLOSING_CODES.get(element.tag):
        pair = next(filter(None, map(element.get, names)), "")
        return Code(
            "open" if element.tag in xliff.OPENING_CODES else "close", element.raw, f"#{pair}"
        )
    if tag := _ANGULAR_TAG.fullmatch(element.get("id")):
        return Code("open" if tag[1] == "START" else "close", element.raw, tag[2])
    if xliff.code_types(element.attributes) & xliff.BREAK_TYPES:
        return Code("break", element.raw)
    return Code("word", element.raw, element.text or element.raw)
