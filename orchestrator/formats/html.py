"""HTML: what its elements mean for a translation, and a parser that cuts it without rewriting."""

import html
import itertools
import re
from collections.abc import Iterator, Mapping
from html.parser import HTMLParser
from typing import Literal, NamedTuple

from orchestrator.errors import InputError

# No sentence runs across the tag of one of these.
BLOCKS = set(
    """address article aside blockquote body br button caption dd details div dl dt figcaption
    figure footer form h1 h2 h3 h4 h5 h6 head header hr html label legend li main nav ol option p
    pre section summary table tbody td textarea tfoot th thead title tr ul""".split()
)
_PHRASING = set("a abbr b bdi bdo big cite data del dfn em font i ins mark q s small".split())
_PHRASING |= set("span strike strong sub sup time tt u".split())
_CODE = "code kbd samp var pre script style".split()
_VERBATIM = {*_CODE, "math", "svg", "textarea"}
_VOID = set("area base br col embed hr img input link meta source track wbr".split())
_SELF_ENDING = set("dd dt li option p td th tr".split())  # by the next of their kind
# Elements that stand in a sentence as a word does, if their content is not to be translated.
_INLINE = _PHRASING | set("code img input kbd math samp svg var".split())
_UNSEEN = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)

# Patterns for the HTML that stands in another syntax: a message, a subtitle or Markdown.
CODE_ELEMENT = (
    rf"(?i:<(?P<verbatim>{'|'.join(_CODE)})\b[^<>]*>"
    r"(?:(?!</?(?P=verbatim)\b).)*+</(?P=verbatim)>)"
)
TAG = rf"{CODE_ELEMENT}|</?(?:[A-Za-z][\w:-]*(?:\s[^<>]*)?|\d+)/?>"  # React numbers tags: <0>
ENTITY = r"&[#]?\w+;"

# `open` and `close` are phrasing tags. An `object` is kept as it is, but moves with its sentence.
Kind = Literal["text", "open", "close", "object", "wbr", "fixed"]


class InvalidHtml(InputError):
    """The parser gave up at `line`."""

    line = 1


class StartTag(NamedTuple):
    name: str
    attributes: Mapping[str, str | None]
    raw: str

    @property
    def forbids_translation(self) -> bool:
        classes = self.attributes.get("class") or ""
        return self.attributes.get("translate") == "no" or "notranslate" in classes

    @property
    def is_phrasing(self) -> bool:
        """Whether its text is part of the sentence around it. Hidden words must not mix in."""
        style = self.attributes.get("style") or ""
        return self.name in _PHRASING and not ("hidden" in self.attributes or _UNSEEN.search(style))


class HtmlToken(NamedTuple):
    """A tag, a run of text, or a whole element that is not to be translated."""

    kind: Kind
    raw: str
    start: int = 0
    tag: StartTag | None = None  # the one that it begins with


def tokenize(document: str) -> Iterator[HtmlToken]:
    """The document's tokens, which add up to it exactly."""
    # No tag ends after the last ">", and the parser takes quadratic time to find that out.
    end = document.rfind(">") + 1
    parser = _HtmlParser(document)
    try:
        parser.feed(document[:end] + document[end:].replace("<", " "))
        parser.close()
    except (AssertionError, ValueError) as error:
        invalid = InvalidHtml(f"the text is not valid HTML: {str(error)[:80]}")
        invalid.line = parser.getpos()[0]
        raise invalid from None
    starts = [*parser.starts, (len(document), "fixed", None)]
    for (start, kind, tag), (end, _, _) in itertools.pairwise(starts):
        if end > start:
            yield HtmlToken(kind, document[start:end], start, tag)


def visible_text(document: str) -> str:
    """The text that a translation would change, without its markup."""
    return " ".join(html.unescape(t.raw) for t in tokenize(document) if t.kind == "text")


class _HtmlParser(HTMLParser):
    """Notes where each token starts, so that the document can be cut without being rewritten."""

    def __init__(self, document: str) -> None:
        super().__init__()
        self.starts: list[tuple[int, Kind, StartTag | None]] = [(0, "fixed", None)]
        self._lines = [0, *(match.end() for match in re.finditer("\n", document))]
        self._open: list[tuple[StartTag, Kind | None]] = []  # with its kind, if it is kept as it is

    @property
    def _kept_as(self) -> Kind | None:
        return self._open[-1][1] if self._open else None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        start_tag = StartTag(tag, dict(attrs), self.get_starttag_text() or "")
        if tag in _SELF_ENDING and self._open and self._open[-1][0].name == tag:
            self._open.pop()
        whole: Kind = "wbr" if tag == "wbr" else "object" if tag in _INLINE else "fixed"
        is_kept = start_tag.forbids_translation or tag in _VERBATIM or tag in _VOID
        self._note(whole if is_kept else "open" if start_tag.is_phrasing else "fixed", start_tag)
        if tag not in _VOID:
            self._open.append((start_tag, self._kept_as or (whole if is_kept else None)))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _VOID:
            self.handle_starttag(tag, attrs)
        else:
            self._note("fixed", StartTag(tag, dict(attrs), self.get_starttag_text() or ""))

    def handle_endtag(self, tag: str) -> None:
        depths = reversed(range(len(self._open))[-100:])
        depth = next((depth for depth in depths if self._open[depth][0].name == tag), None)
        is_phrasing = tag in _PHRASING if depth is None else self._open[depth][0].is_phrasing
        self._note("close" if is_phrasing else "fixed")
        if depth is not None:
            del self._open[depth:]

    def handle_data(self, data: str) -> None:
        if self.starts[-1][1] != "text":
            self._note("text")

    def _note_fixed(self, *content: object, **named: object) -> None:
        self._note("fixed")

    handle_comment = handle_decl = handle_pi = unknown_decl = _note_fixed

    def _note(self, kind: Kind, tag: StartTag | None = None) -> None:
        """Start a token here, unless this is inside a kept element, which is one token."""
        if not self._kept_as:
            line, column = self.getpos()
            self.starts.append((self._lines[line - 1] + column, kind, tag))
