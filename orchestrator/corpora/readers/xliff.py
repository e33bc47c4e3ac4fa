"""XLIFF 1.2 and 2, and the dialects of Trados, memoQ and Phrase."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from orchestrator.corpora.readers.files import OneScript, Unit, Wanted
from orchestrator.corpora.readers.inline import attribute, text_of, with_codes
from orchestrator.corpora.readers.unreviewed import unless_marked
from orchestrator.corpora.readers.xml_stream import Element, elements
from orchestrator.formats.xliff import MEMOQ_UNCONFIRMED, TRADOS_UNCONFIRMED, unit_name, xliff_mark

_UNITS = ("trans-unit", "unit")
# Phrase writes formatting into the text, as {b>bold<b}, and {j} where segments were joined.
_PHRASE_CODE = re.compile(r"\{[biu_^\d]{1,5}>|<[biu_^\d]{1,5}\}|(\{j\})")

# A source, its target, and the mark against that.
_Segment = tuple[Element | None, Element | None, str | None]


def read_xliff(path: Path, wanted: Wanted) -> Iterator[Unit]:
    scripts = OneScript(path)

    @cache
    def order(source: str | None, target: str | None) -> int:
        step = -1 if wanted.is_reversed(path, source, target) else 1
        if source != target:
            for code, found in zip(wanted.languages, (source, target)[::step], strict=True):
                scripts.admit(code, found)
        return step

    for unit in elements(path, *_UNITS):
        step = order(*_languages(unit))
        is_for_translation = _is_for_translation(unit)
        segments = _segments_2 if unit.find("{*}segment") is not None else _segments_1
        originals = {d.get("id"): d.text or "" for d in unit.iterfind("{*}originalData/*")}
        for source, target, mark in segments(unit):
            translation = text_of(target, originals) if is_for_translation else ""
            texts = text_of(source, originals), unless_marked(translation, mark)
            read = Unit(*texts, key=unit_name(unit.attrib), line=unit.sourceline)
            found = with_codes(read, source, target, originals)
            yield from found if step == 1 else map(Unit.turned, found)


def read_mxliff(path: Path, wanted: Wanted) -> Iterator[Unit]:
    def plain(text: str) -> str:
        # An empty side passes as it is, since it may be `Unreviewed`.
        return text and _PHRASE_CODE.sub(lambda code: " " if code[1] else "", text)

    return (
        u._replace(first=plain(u.first), second=plain(u.second)) for u in read_xliff(path, wanted)
    )


def languages_of(path: Path, wanted: Wanted) -> tuple[str, ...]:
    """The source and the target language of the first unit, if it declares two."""
    source, target = next(map(_languages, elements(path, *_UNITS)), (None, None))
    return (source, target) if source and target and source != target else ()


def _languages(unit: Element) -> tuple[str | None, str | None]:
    declared: dict[str, str] = {}
    for ancestor in unit.iterancestors("{*}file", "{*}xliff"):
        declared = dict(ancestor.attrib) | declared
    return (
        declared.get("source-language") or declared.get("srcLang"),
        declared.get("target-language") or declared.get("trgLang"),
    )


def _is_for_translation(unit: Element) -> bool:
    """False if `translate="no"` is on the unit, or inherited from its group or file."""
    stated = (node.get("translate") for node in (unit, *unit.iterancestors()))
    return next(filter(None, stated), "yes") != "no"


def _segments_1(unit: Element) -> Iterator[_Segment]:
    """A unit's text, sentence by sentence where a CAT tool has marked them on both sides."""
    target = unit.find("{*}target")
    mark = _unit_mark(unit, target)
    trados_marks = _trados_marks(unit)
    sentences = ".//{*}mrk[@mtype='seg']"
    sources = unit.findall(f"{{*}}seg-source/{sentences}")
    targets = {} if target is None else {mrk.get("mid"): mrk for mrk in target.iterfind(sentences)}
    if not (sources and targets):
        mark = mark or next(iter(trados_marks.values()), None)
        yield unit.find("{*}source"), target, mark
        return
    for source in sources:
        key = source.get("mid")
        yield source, targets.get(key), mark or trados_marks.get(key)


def _unit_mark(unit: Element, target: Element | None) -> str | None:
    """What speaks against a whole unit of XLIFF 1.2, in memoQ's, Phrase's or standard terms."""
    if (status := attribute(unit, "status")) in MEMOQ_UNCONFIRMED:
        return f'status="{status}"'
    if attribute(unit, "confirmed") == "0":
        return 'confirmed="0"'
    return None if target is None else xliff_mark({**unit.attrib, **target.attrib})


def _trados_marks(unit: Element) -> dict[str, str]:
    """The marks of the unconfirmed sentences, by their `mid`. An untouched one has no `conf`."""
    marks = {}
    for segment in unit.iterfind("{*}seg-defs/{*}seg"):
        level = segment.get("conf")
        if level is None or level in TRADOS_UNCONFIRMED:
            key = segment.get("id", "").replace(" ", "_x0020_")
            marks[key] = f'conf="{level}"' if level else "not confirmed in Trados"
    return marks


def _segments_2(unit: Element) -> Iterator[_Segment]:
    for segment in unit.iterfind("{*}segment"):
        yield segment.find("{*}source"), segment.find("{*}target"), xliff_mark(segment.attrib)
