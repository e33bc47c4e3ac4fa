"""Text as `tag_handling` and `split_sentences` ask for it: cut into words and inline codes.

CAT tools send fragments of XML, with tags that open in one segment and close in the next. No XML
parser takes those, so the tags are found by a pattern. Each comes back exactly as it was written.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestrator.documents.inline import Code, Piece, Role, plain_text, translate_inline
from orchestrator.documents.rendering import Lost, Rendering
from orchestrator.errors import InputError
from orchestrator.serving.deepl.protocol import TextRequest
from orchestrator.text.scripts import has_words

# A search takes linear time: no tag reads past a `<`, and `unclosed` takes all the rest.
_MARKUP = re.compile(
    r"<!\[CDATA\[(?P<cdata>.*?)\]\]>|<!--.*?-->|<\?[^<>]*>|<!DOCTYPE[^<>]*>"
    r"|(?P<unclosed><!--|<!\[CDATA\[).*"
    r"""|<(?P<slash>/?)(?P<name>\w[\w:.-]*+)(?:[\s/](?:[^<>"']|"[^<"]*+"|'[^<']*+')*+)?>"""
    r"|&(?!(?:amp|lt|gt|quot|apos);)(?P<entity>[^\W\d][\w.-]{0,40});",
    re.DOTALL,
)
_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
_LAYOUT = re.compile(r"(\r?\n(?:[ \t]*\r?\n)*|\t)")  # a line end, empty lines, or a tab


class Run(NamedTuple):
    """A stretch of a text that no sentence runs out of."""

    pieces: list[Piece]
    is_escaped: bool = True  # false in plain text and in a CDATA section


@dataclass(eq=False)
class _Element:
    name: str
    opening: str
    closing: str = ""  # none for an empty tag, and for one that the fragment leaves open
    children: list["_Element | Piece | Run"] = field(default_factory=list)


def runs_of(text: str, options: TextRequest) -> list[Run]:
    if options.tag_handling != "xml":
        return [Run(_lines(text, options), is_escaped=False)]
    runs = [Run([])]
    try:
        for item in _flattened(_parsed(text, options), options):
            if isinstance(item, Run):
                runs += [item, Run([])]
            else:
                runs[-1].pieces.append(item)
    except RecursionError:
        raise InputError("the tags are nested too deeply") from None
    return [run._replace(pieces=_with_pairs(run.pieces)) for run in runs]


def words_of(runs: list[Run]) -> str:
    return " ".join(plain_text(run.pieces) for run in runs)


def render(runs: list[Run], rendering: Rendering) -> str:
    """The text with its translations, which `rendering` supplies."""
    parts = []
    for pieces, is_escaped in runs:
        try:
            pieces = translate_inline(pieces, rendering)
        except Lost:  # translating between the tags keeps them all, at the cost of grammar
            pieces = [rendering.translate(p) if isinstance(p, str) else p for p in pieces]
        for piece in pieces:
            if isinstance(piece, Code):
                parts.append(piece.raw)
            else:
                parts.append(html.escape(piece, quote=False) if is_escaped else piece)
    return "".join(parts)


def _lines(text: str, options: TextRequest) -> list[Piece]:
    """Text with codes for its tabs and line ends, which would otherwise become spaces."""
    line_end: Role = "break" if options.split_sentences == "1" else "wrap"
    return [
        Code(line_end if part.count("\n") == 1 else "break", part) if place % 2 else part
        for place, part in enumerate(_LAYOUT.split(text))
        if part
    ]


def _parsed(text: str, options: TextRequest) -> _Element:
    """The fragment as a tree. An ignored element is one code, and a CDATA section its own run."""
    unclosed, starts, done = [_Element("", "")], [0], 0
    for match in _MARKUP.finditer(text):
        children, name, raw = unclosed[-1].children, match["name"], match[0]
        children += _lines(_unescaped(text[done : match.start()]), options)
        done = match.end()
        if match["unclosed"]:
            raise InputError(f"the text has {match['unclosed']} without its end")
        if match["cdata"] is not None:
            children += [
                _fixed("<![CDATA["),
                Run(_lines(match["cdata"], options), False),
                _fixed("]]>"),
            ]
        elif not name:
            children.append(Code("word", raw, raw) if match["entity"] else Code("mark", raw))
        elif not match["slash"]:
            children.append(element := _Element(name, raw))
            if not raw.endswith("/>"):
                unclosed.append(element)
                starts.append(match.start())
        elif depth := _depth_of(name, unclosed):
            element, start = unclosed[depth], starts[depth]
            element.closing = raw
            if name in options.ignore_tags:
                element.opening, element.closing, element.children = text[start:done], "", []
            del unclosed[depth:], starts[depth:]
        else:
            children.append(Code("mark", raw))
    unclosed[-1].children += _lines(_unescaped(text[done:]), options)
    return unclosed[0]


def _depth_of(name: str, unclosed: list[_Element]) -> int:
    """Where the innermost open element of this name is, or 0."""
    depths = reversed(range(len(unclosed))[-100:])
    return next((depth for depth in depths if unclosed[depth].name == name), 0)


def _unescaped(text: str) -> str:
    return _REFERENCE.sub(lambda reference: html.unescape(reference[0]), text)


def _fixed(raw: str) -> Run:
    return Run([Code("break", raw)])


def _flattened(
    parent: _Element, options: TextRequest, is_inline: bool = False
) -> Iterator[Piece | Run]:
    """An element's content in order. A tag that ends a sentence is a run of its own.

    Those are the `splitting_tags`, and by outline detection any that stand in no sentence.
    """
    is_inline = is_inline or any(isinstance(c, str) and c.strip() for c in parent.children)
    for child in parent.children:
        if not isinstance(child, _Element):
            yield child
            continue
        is_outline = options.outline_detection and not is_inline and bool(child.children)
        is_kept_inline = child.name in options.non_splitting_tags
        if child.name in options.splitting_tags or (is_outline and not is_kept_inline):
            yield _fixed(child.opening)
            yield from _flattened(child, options)
            yield _fixed(child.closing)
        elif not child.children:
            yield Code("word", child.opening + child.closing, child.name)
        else:
            yield Code("open" if child.closing else "mark", child.opening, child.name)
            yield from _flattened(child, options, is_inline)
            if child.closing:
                yield Code("close", child.closing, child.name)


def _with_pairs(pieces: list[Piece]) -> list[Piece]:
    """Two empty tags that hug a phrase mark it, and must not be moved apart as two words would.

    Weblate sends `<b>Save</b>` as `<x id="0"></x>Save<x id="7"></x>`.
    """
    paired = list(pieces)
    for first, (opening, phrase, closing) in enumerate(
        zip(pieces, pieces[1:], pieces[2:], strict=False)
    ):
        if not (
            isinstance(opening, Code) and isinstance(phrase, str) and isinstance(closing, Code)
        ):
            continue
        outside = plain_text(pieces[max(0, first - 1) : first])[-1:]
        outside += plain_text(pieces[first + 3 : first + 4])[:1]
        hugs = phrase[0].isalnum() and not phrase[-1].isspace() and not has_words(outside)
        if hugs and opening.role == closing.role == "word" and opening.name == closing.name:
            paired[first] = opening._replace(role="open")
            paired[first + 2] = closing._replace(role="close")
    return paired
