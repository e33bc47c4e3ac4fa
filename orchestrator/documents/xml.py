"""An XML tree whose elements know where they stand in the text.

Writing a tree back with lxml would change quotes, character references and line ends.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax import saxutils

from orchestrator.documents.rendering import Malformed
from orchestrator.documents.source import Edit, SourceText

MAX_TAGS = 2_000_000
MAX_DEPTH = 100

_TAG = re.compile(r"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""\s([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(eq=False, slots=True)
class Element:
    """An XML element. `name` has its prefix, and the content lies between the inner offsets."""

    source: SourceText
    name: str
    attributes: dict[str, str]
    start: int
    inner_start: int
    inner_end: int = 0
    end: int = 0
    children: list["Element | str"] = field(default_factory=list)

    @property
    def tag(self) -> str:
        return self.name.rpartition(":")[2]

    @property
    def prefix(self) -> str:
        return self.name.removesuffix(self.tag)

    @property
    def raw(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def opening(self) -> str:
        return self.source.text[self.start : self.inner_start]

    @property
    def closing(self) -> str:
        return self.source.text[self.inner_end : self.end]

    @property
    def indent(self) -> str:
        """The white space before it."""
        text, start = self.source.text, self.start
        while start and text[start - 1].isspace():
            start -= 1
        return text[start : self.start]

    @property
    def line(self) -> int:
        return self.source.line(self.start)

    @property
    def text(self) -> str:
        return "".join(c if isinstance(c, str) else c.text for c in self.children)

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")

    def elements(self, tag: str | None = None) -> list["Element"]:
        return [c for c in self.children if isinstance(c, Element) and tag in (None, c.tag)]

    def find(self, tag: str) -> "Element | None":
        return next(iter(self.elements(tag)), None)

    def outermost(self, name: str) -> Iterator["Element"]:
        """The descendants of this name that are not inside another."""
        for child in self.elements():
            yield from [child] if child.name == name else child.outermost(name)

    def setting(self, attributes: Mapping[str, str | None]) -> Edit:
        return Edit(self.start, self.inner_start, with_attributes(self.opening, attributes))


def with_attributes(opening: str, attributes: Mapping[str, str | None]) -> str:
    """A start tag with these values, without those that are None, and all else as it was."""
    new = {name: saxutils.quoteattr(v) for name, v in attributes.items() if v is not None}

    def rewritten(old: re.Match[str]) -> str:
        if attributes.get(old[1], "") is None:
            return ""
        return old[0].removesuffix(old[2]) + new.pop(old[1], old[2])

    opening = _ATTRIBUTE.sub(rewritten, opening)
    head = opening.removesuffix(">").removesuffix("/").rstrip()
    return head + "".join(f" {n}={value}" for n, value in new.items()) + opening[len(head) :]


def escape(text: str) -> str:
    return saxutils.escape(_FORBIDDEN.sub("\ufffd", text), {"\r": "&#13;"})


def parse(source: SourceText) -> Element:
    if source.text.count("<") > MAX_TAGS:
        raise Malformed(f"it has over {MAX_TAGS:,} tags; split it")
    try:
        return _Builder(source).build()
    except expat.ExpatError as error:
        problem = expat.ErrorString(error.code)
        raise Malformed(f"not valid XML: {problem}", error.lineno) from None


class _Builder:
    def __init__(self, source: SourceText) -> None:
        self._source, self._bytes = source, source.text.encode()
        self._open = [Element(source, "", {}, 0, 0)]
        self._byte = self._character = 0
        self._parser = parser = expat.ParserCreate("UTF-8")
        parser.buffer_text = parser.specified_attributes = True
        parser.XmlDeclHandler = self._check_encoding
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        parser.AttlistDeclHandler = self._refuse_entity  # defaults can multiply as entities do
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = lambda text: self._open[-1].children.append(text)

    def build(self) -> Element:
        self._parser.Parse(self._bytes, True)
        return self._open[0].elements()[0]

    def _tag(self) -> tuple[int, int]:
        """Where the current tag starts and ends. Expat counts bytes, and we count characters."""
        byte = self._parser.CurrentByteIndex
        self._character += len(self._bytes[self._byte : byte].decode())
        self._byte = byte
        tag = _TAG.match(self._source.text, self._character)
        assert tag
        return tag.span()

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        element = Element(self._source, name, attributes, *self._tag())
        if len(self._open) > MAX_DEPTH:
            raise Malformed(f"elements are nested over {MAX_DEPTH} deep", element.line)
        self._open[-1].children.append(element)
        self._open.append(element)

    def _end(self, name: str) -> None:
        element = self._open.pop()
        is_empty = element.opening.endswith("/>")
        element.inner_end, element.end = (element.inner_start,) * 2 if is_empty else self._tag()

    def _check_encoding(self, version: str, encoding: str | None, standalone: int) -> None:
        if encoding and encoding.lower() not in ("utf-8", "utf8"):
            raise Malformed(f"it declares the encoding {encoding}; save it as UTF-8", 1)

    def _refuse_entity(self, *details: object) -> None:
        raise Malformed(
            "a DTD's entities and defaults are not read; write them out and remove the DOCTYPE",
            self._parser.CurrentLineNumber,
        )
