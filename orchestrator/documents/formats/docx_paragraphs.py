"""Word's paragraphs. Word cuts a sentence into runs at will, so it is translated across them."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.documents import xml
from orchestrator.documents.inline import Code, Piece, Role, translate_inline
from orchestrator.documents.rendering import Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.documents.xml import Element

_CONTAINERS = set("bdo customXml dir hyperlink ins moveTo sdt sdtContent smartTag".split())
_CACHES = {"proofErr", "lastRenderedPageBreak"}  # Word works these out again
_CHARACTERS = {"noBreakHyphen": "\u2011", "softHyphen": "\xad"}
_BREAKS = {"br", "cr", "tab", "ptab"}
_INVISIBLE = re.compile(r"<\w+:(?:lang|noProof)\b[^<>]*/>|</?\w+:rPr/?>|\s")
_RUN = "run"  # names the codes that set a phrase in another style


class _Styled(NamedTuple):
    """The text of a run. `start` is its start tag and properties; runs of one `look` are alike."""

    text: str
    start: str
    look: str


def render_part(name: str, source: SourceText, rendering: Rendering) -> str:
    root = xml.parse(source)
    edits = _WordPart(name, root.prefix, rendering).edits(root)
    return source.edited(edits)


class _WordPart:
    def __init__(self, name: str, prefix: str, rendering: Rendering) -> None:
        self._name, self._w, self._rendering = name, prefix, rendering
        self._numbers = itertools.count(1)

    def edits(self, parent: Element) -> list[Edit]:
        edits = []
        for paragraph in parent.outermost(f"{self._w}p"):
            with self._rendering.at(f"{self._name} paragraph {next(self._numbers)}"):
                edits += self._paragraph(paragraph)
        return edits

    def _paragraph(self, paragraph: Element) -> list[Edit]:
        children = [child for child in paragraph.elements() if child.tag != "pPr"]
        pieces, usual = _against_usual_style(list(self._flattened(children)))
        translated = translate_inline(pieces, self._rendering)
        has_boxes = any(paragraph.outermost(paragraph.name))
        written = self._written(translated, usual)
        if not has_boxes and written == self._written(pieces, usual):
            return []
        return [Edit(children[0].start, children[-1].end, written)] if children else []

    def _raw(self, element: Element) -> str:
        """An element as it was, but with the text boxes in it translated."""
        return element.source.edited(self.edits(element), element.start, element.end)

    def _flattened(self, children: Sequence[Element]) -> Iterator[_Styled | Code]:
        place = 0
        while place < len(children):
            child = children[place]
            if field := _field(children, place):
                yield Code(field.role, "".join(map(self._raw, field.runs)), field.name)
            elif child.name == f"{self._w}r":
                yield from self._run(child)
            elif child.tag in _CONTAINERS and child.closing:
                inner = child.elements()
                settings = list(itertools.takewhile(lambda e: e.tag.endswith("Pr"), inner))
                yield Code("open", child.opening + "".join(e.raw for e in settings), child.name)
                yield from self._flattened(inner[len(settings) :])
                yield Code("close", child.closing, child.name)
            elif child.tag.endswith(("Start", "End")):  # of a bookmark, or of a comment's range
                role: Role = "open" if child.tag.endswith("Start") else "close"
                yield Code(role, child.raw, f"#{child.tag[:3]}{child.get(f'{self._w}id')}")
            elif child.tag not in _CACHES:
                is_word = child.tag in ("fldSimple", "oMath")
                yield Code("word" if is_word else "mark", self._raw(child), child.text)
            place += len(field.runs) if field else 1

    def _run(self, run: Element) -> Iterator[_Styled | Code]:
        properties = found.raw if (found := run.find("rPr")) else ""
        start, look = run.opening + properties, _INVISIBLE.sub("", properties)
        for child in run.elements():
            if child.tag == "t" or child.tag in _CHARACTERS:
                yield _Styled(_CHARACTERS.get(child.tag, child.text), start, look)
            elif child.tag != "rPr" and child.tag not in _CACHES:
                raw = f"{start}{self._raw(child)}{run.closing}"
                if child.tag == "fldChar" and child.get(f"{self._w}fldCharType") == "end":
                    yield Code("close", raw, "field")
                else:
                    yield Code("break" if child.tag in _BREAKS else "mark", raw)

    def _written(self, pieces: Sequence[Piece], usual: str) -> str:
        w, parts, starts = self._w, [], [usual]
        for is_text, group in itertools.groupby(pieces, lambda piece: isinstance(piece, str)):
            if is_text:
                text = xml.escape("".join(map(str, group)))
                for tag, character in _CHARACTERS.items():
                    text = text.replace(character, f'</{w}t><{w}{tag}/><{w}t xml:space="preserve">')
                parts.append(f'{starts[-1]}<{w}t xml:space="preserve">{text}</{w}t></{w}r>')
                continue
            for code in group:
                assert isinstance(code, Code)
                if (code.role, code.name) == ("open", _RUN):
                    starts.append(code.raw)
                elif (code.role, code.name) == ("close", _RUN):
                    starts.pop()
                else:
                    parts.append(code.raw)
        return "".join(parts)


def _against_usual_style(items: Sequence[_Styled | Code]) -> tuple[list[Piece], str]:
    """A paragraph's pieces, and its commonest style. Text in any other is a marked phrase."""
    texts = [item for item in items if isinstance(item, _Styled)]
    lengths = Counter[str]()
    for text in texts:
        lengths[text.look] += len(text.text)
    usual = max(texts, key=lambda text: lengths[text.look], default=_Styled("", "", ""))
    pieces: list[Piece] = []
    for _, group in itertools.groupby(items, lambda i: i.look if isinstance(i, _Styled) else None):
        first, *_ = run = list(group)
        if isinstance(first, Code):
            pieces += [code for code in run if isinstance(code, Code)]
        elif words := "".join(item.text for item in run if isinstance(item, _Styled)):
            marked: list[Piece] = [Code("open", first.start, _RUN), words, Code("close", "", _RUN)]
            pieces += [words] if first.look == usual.look else marked
    return pieces, usual.start


class _Field(NamedTuple):
    role: Role
    runs: Sequence[Element]
    name: str


def _field(children: Sequence[Element], start: int) -> _Field | None:
    """The runs of a field that begins here, such as a page number, which Word fills in itself.

    A link's text and a table of contents are language, so of those only the instruction is taken.
    """
    depth, instruction = 0, ""
    for place in range(start, min(start + 200, len(children))):
        child = children[place]
        kinds = [mark.get(f"{child.prefix}fldCharType") for mark in child.elements("fldChar")]
        depth += kinds.count("begin") - kinds.count("end")
        instruction += "".join(element.text for element in child.elements("instrText"))
        if place == start and "begin" not in kinds:
            return None
        runs = children[start : place + 1]
        if depth <= 0:
            return _Field("word", runs, instruction.strip())
        if (
            "separate" in kinds
            and depth == 1
            and instruction.split()[:1] in (["HYPERLINK"], ["TOC"])
        ):
            return _Field("open", runs, "field")
    return None
