"""Web pages. The text layer translates HTML itself, so a page is only cut into blocks for it."""

import html
import itertools
import re
from functools import partial
from typing import NamedTuple

from orchestrator.documents.bidi import is_right_to_left
from orchestrator.documents.inline import Code, joined, tag_code
from orchestrator.documents.ordinals import with_plain_ordinals
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import SourceText
from orchestrator.formats.html import (
    BLOCKS,
    HtmlToken,
    InvalidHtml,
    StartTag,
    tokenize,
    visible_text,
)
from orchestrator.text.scripts import has_words
from orchestrator.text.warnings import TextWarning

_CUT_BEFORE = (BLOCKS - {"br"}) | {"meta", "script", "style"}
_PROSE_BLOCKS = BLOCKS - {"pre", "textarea"}
_ROOTS = ("html", "body")
_SPOKEN = {"alt", "title", "placeholder", "aria-label"}
_SPOKEN_META = {"description", "og:title", "og:description"}
_START_TAG = re.compile(r"""<\w(?:=\s*"[^"]*"|=\s*'[^']*'|[^<>])*+>""")
_ATTRIBUTE = re.compile(r"""(?<=\s)([^\s=]++)(\s*=\s*)("[^"]*"|'[^']*'|[^\s>]+)""")
_OTHER_CHARSET = re.compile(r"""<meta\b[^<>]*charset\s*=\s*+["']?+(?!utf-?8)""", re.IGNORECASE)
_RAISED = re.compile(r"[\d.]<sup\b", re.IGNORECASE)
_OPTION_END = re.compile(r"</?(?:option|optgroup|select|datalist)\b", re.IGNORECASE)
_HTML_SPACES = re.compile(r"[ \t\r\n\f]+")


class _HtmlBlock(NamedTuple):
    """A stretch of a page that is translated at once."""

    start: int
    tags: dict[str, StartTag]  # whose attributes may be translated, by how they are written
    opening: StartTag | None = None  # the tag that it begins with


def render(source: SourceText, rendering: Rendering) -> str:
    page = _render(source, rendering, first_line=1, is_page=True)
    if source.text.isascii() and _OTHER_CHARSET.search(source.text):
        return page.encode("ascii", "xmlcharrefreplace").decode()
    return page


def render_fragment(source: SourceText, rendering: Rendering, first_line: int = 1) -> str:
    """Translate the HTML that stands in a file of another format."""
    return _render(source, rendering, first_line, is_page=False)


def _render(source: SourceText, rendering: Rendering, first_line: int, is_page: bool) -> str:
    parts, blocks = [], [*_blocks(source.text), _HtmlBlock(len(source.text), {})]
    names = (block.opening.name for block in blocks if block.opening)
    root = next((name for name in names if name in _ROOTS), None)
    for block, following in itertools.pairwise(blocks):
        text = source.text[block.start : following.start]
        with rendering.at(first_line - 1 + source.line(block.start)):
            body = _translated_text(text, rendering)
            # The text layer returns tags as they were written.
            tagged = _START_TAG.sub(partial(_translated_tag, block, rendering), body)
            if (tag := block.opening) and not tag.forbids_translation:
                added = _submitted_value(tag, text) if body != text else {}
                # A part of a page has no root, so each of its translated blocks says the direction.
                if is_page and (tag.name == root if root else body != text):
                    added |= _direction(tag, rendering)
                tagged = _with_attributes(tagged, tag, added)
            text = tagged
        parts.append(text)
    return "".join(parts)


def _translated_text(block: str, rendering: Rendering) -> str:
    if not has_words(visible_text(block)):
        return block
    plain = _with_plain_ordinals(block) if _RAISED.search(block) else block
    translation = rendering.translate(plain, "html")
    return block if translation == plain else translation


def _with_plain_ordinals(block: str) -> str:
    tokens = tokenize(block)
    pieces = (t.raw if t.kind == "text" else _as_code(t) for t in tokens)
    return joined(with_plain_ordinals(list(pieces)))


def _as_code(token: HtmlToken) -> Code:
    return tag_code(token.raw) if token.kind in ("open", "close") else Code("mark", token.raw)


def _submitted_value(tag: StartTag, block: str) -> dict[str, str]:
    """An `<option>` without a value submits its text, which the server knows in the source."""
    if tag.name != "option" or "value" in tag.attributes:
        return {}
    content = _OPTION_END.split(block[len(tag.raw) :], maxsplit=1)[0]
    text = html.unescape(re.sub("<[^<>]*>", "", content))
    return {"value": _HTML_SPACES.sub(" ", text).strip(" ")}


def _direction(tag: StartTag, rendering: Rendering) -> dict[str, str]:
    is_needed = is_right_to_left(rendering.direction.target) and "dir" not in tag.attributes
    return {"dir": "rtl"} if is_needed else {}


def _with_attributes(block: str, opening: StartTag, added: dict[str, str]) -> str:
    """Add attributes to the tag that a block begins with."""
    place = len(f"<{opening.name}")
    written = "".join(f' {name}="{html.escape(value)}"' for name, value in added.items())
    return block[:place] + written + block[place:]


def _translated_tag(block: _HtmlBlock, rendering: Rendering, tag: re.Match[str]) -> str:
    if not (start_tag := block.tags.get(tag[0])):
        return tag[0]

    def translated(attribute: re.Match[str]) -> str:
        name, equals, written = attribute.groups()
        quote = written[0] if written[0] in "\"'" else '"'
        old = html.unescape(written.strip(quote))
        new = _translated_attribute(start_tag, name.lower(), old, rendering)
        escaped = html.escape(new, quote=False).replace(quote, html.escape(quote))
        return attribute[0] if new == old else f"{name}{equals}{quote}{escaped}{quote}"

    return _ATTRIBUTE.sub(translated, tag[0])


def _translated_attribute(tag: StartTag, name: str, value: str, rendering: Rendering) -> str:
    source, target = rendering.direction
    if name in ("lang", "xml:lang") and tag.name in _PROSE_BLOCKS:
        return target if rendering.may_be_source(value) else value
    if name == "dir" and is_right_to_left(source) != is_right_to_left(target):
        # Inside a page, "ltr" is there for a telephone number or a formula, and stays.
        if value.lower() == "ltr" and is_right_to_left(target) and tag.name in _ROOTS:
            return "rtl"
        return "ltr" if value.lower() == "rtl" and is_right_to_left(source) else value
    if name not in _spoken_attributes(tag):
        return value
    if name == "value" and tag.attributes.get("name") and tag.attributes.get("type") == "submit":
        rendering.warn(TextWarning("untranslated", value))  # the form submits this label
        return value
    return rendering.translate(value)


def _blocks(page: str) -> list[_HtmlBlock]:
    """Cut a page before each block's tag, but never inside what is not to be translated."""
    blocks = [_HtmlBlock(0, {})]
    try:
        for _, _, start, tag in tokenize(page):
            if tag and tag.name in _CUT_BEFORE:
                blocks.append(_HtmlBlock(start, {}, tag))
            if tag and not tag.forbids_translation:
                blocks[-1].tags[tag.raw] = tag
    except InvalidHtml as error:
        raise Malformed(str(error).removeprefix("the text is "), error.line) from None
    return blocks


def _spoken_attributes(start_tag: StartTag) -> set[str]:
    tag, given, _ = start_tag
    if tag == "meta" and (given.get("name") or given.get("property")) in _SPOKEN_META:
        return {"content"}
    if tag in ("option", "optgroup"):
        return _SPOKEN | {"label"}
    is_button = tag == "input" and given.get("type") in ("submit", "button", "reset")
    return _SPOKEN | {"value"} if is_button else _SPOKEN
