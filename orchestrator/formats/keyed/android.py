"""Android's string resources: `res/values/strings.xml`."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat

from orchestrator.formats.keyed.entries import Entry, NotValid, whole_characters

_TAG = r"""<(?P<slash>/?)(?P<name>[^\s/<>!?]++)(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>"""
_NO_TAG = r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)"
_MARKUP = re.compile(rf"{_NO_TAG}|{_TAG}", re.DOTALL)
_OWN_ENTITY = r"&(?!(?:amp|lt|gt|quot|apos);)\w[\w.-]*;"  # one that the file's DOCTYPE declares
_IN_STRING = re.compile(
    rf"{_NO_TAG}|<xliff:g\b[^<>]*+(?<!/)>(?P<kept>.*?)</xliff:g\s*>|{_TAG}|{_OWN_ENTITY}", re.DOTALL
)
_ATTRIBUTE = re.compile(r"""\s([^\s=]++)\s*+=\s*+(["'])(.*?)\2""", re.DOTALL)
_SPECIAL = re.compile(r'\\u([0-9A-Fa-f]{4})|\\(.)|(")|[ \t\r\n]+', re.DOTALL)
_REFERENCE = re.compile(r"\s*[@?][+*]?[\w.:/-]+\s*")
_GROUPS = {"plurals": "plurals", "string-array": "array"}  # as `@array/name` refers to them
_GAP = "\0"  # white space outside quotes, which counts as one space, and at either end as none


class Markup(NamedTuple):
    """A tag or an entity in a string. `shown` is what it adds to the message's text."""

    raw: str
    shown: str
    is_tag: bool


@dataclass
class _Element:
    name: str
    attributes: dict[str, str]
    start: int
    inner_start: int
    inner_end: int = 0
    end: int = 0
    children: list["_Element"] = field(default_factory=list)


def entries(text: str) -> Iterator[Entry]:
    root = _root(text)
    if root.name != "resources":
        problem = (
            f"its root element is {root.name}; the only XML that is read is Android's "
            "<resources>, and XLIFF under a name that ends in .xlf"
        )
        raise NotValid.at(problem, text, root.start)
    for element in root.children:
        name = "@".join(filter(None, map(element.attributes.get, ("name", "product"))))
        kind = element.attributes.get("type", "") if element.name == "item" else element.name
        is_wanted = "false" not in (e.attributes.get("translatable") for e in (root, element))
        if kind == "string":
            yield _entry(text, element, (name,), is_wanted)
            continue
        group = f"{_GROUPS.get(kind, kind)}/{name}"
        yield _entry(text, element, (group,), is_message=False)
        for number, item in enumerate(element.children if kind in _GROUPS else ()):
            yield _entry(text, item, (group, item.attributes.get("quantity", number)), is_wanted)


def parts(raw: str) -> list[str | Markup]:
    """The content of a string: its text as the app shows it, and the markup between."""
    is_quoted = False

    def resolved(special: re.Match[str]) -> str:
        nonlocal is_quoted
        digits, escaped, quote = special.groups()
        if quote:
            is_quoted = not is_quoted
            return ""
        if digits:
            return chr(int(digits, 16))
        if escaped:
            return {"n": "\n", "t": "\t"}.get(escaped, escaped)
        return special[0].replace("\r\n", "\n") if is_quoted else _GAP

    found = [_SPECIAL.sub(resolved, p) if isinstance(p, str) else p for p in _split(raw)]
    found[0] = str(found[0]).lstrip(_GAP)
    found[-1] = str(found[-1]).rstrip(_GAP)
    return [_whole(p.replace(_GAP, " ")) if isinstance(p, str) else p for p in found if p]


def is_well_formed(raw: str) -> bool:
    """Whether this can be the content of a string."""
    try:
        expat.ParserCreate().Parse(f"<string>{re.sub(_OWN_ENTITY, '', raw)}</string>", True)
    except expat.ExpatError:
        return False
    return True


def _split(raw: str) -> list[str | Markup]:
    """Text and markup in turn, with text at both ends. CDATA is text, and comments are dropped."""
    found: list[str | Markup] = []
    text, done = "", 0
    for markup in _IN_STRING.finditer(raw):
        text += html.unescape(raw[done : markup.start()]) + (markup["cdata"] or "")
        done = markup.end()
        if not markup[0].startswith(("<!", "<?")):
            shown = markup[0] if markup["kept"] is None else html.unescape(markup["kept"])
            found += [text, Markup(markup[0], shown, is_tag=bool(markup["name"]))]
            text = ""
    return [*found, text + html.unescape(raw[done:])]


def _whole(text: str) -> str:
    """Join the halves of each emoji. `entries` has refused a half that stands alone."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def _entry(text: str, element: _Element, path: tuple[str | int, ...], is_message: bool) -> Entry:
    entry = Entry(path, (element.start, element.end), (element.inner_start, element.inner_end))
    raw = text[slice(*entry.value)]
    if not is_message or _REFERENCE.fullmatch(raw):
        return entry
    message = "".join(part if isinstance(part, str) else part.shown for part in parts(raw))
    return entry._replace(text=whole_characters(message, text, element.start))


def _root(text: str) -> _Element:
    """The tree of elements. Expat checks the text first, so that its tags are known to match."""
    content, parser, starts = text.encode(), expat.ParserCreate("UTF-8"), list[int]()
    parser.DefaultHandler = lambda data: None  # with which no entity is expanded
    parser.StartElementHandler = lambda *element: starts.append(parser.CurrentByteIndex)
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        problem = f"not valid XML: {expat.ErrorString(error.code)}; correct it"
        raise NotValid(problem, error.lineno) from None
    unclosed = [_Element("", {}, 0, 0)]
    for tag in _MARKUP.finditer(text, len(content[: starts[0]].decode())):
        if tag["slash"]:
            element = unclosed.pop()
            element.inner_end, element.end = tag.span()
        elif tag["name"]:
            attributes = {name: value for name, _, value in _ATTRIBUTE.findall(tag[0])}
            element = _Element(tag["name"], attributes, *tag.span(), tag.end(), tag.end())
            unclosed[-1].children.append(element)
            if not tag[0].endswith("/>"):
                unclosed.append(element)
    return unclosed[0].children[0]
