"""Web pages. The text layer translates HTML itself, so a page is only cut into blocks for it."""

import html
import itertools
import re
from functools import partial
from typing import NamedTuple

from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import SourceText
from orchestrator.formats.html import BLOCKS, InvalidHtml, StartTag, tokenize, visible_text
from orchestrator.text.scripts import has_words

_CUT_BEFORE = (BLOCKS - {"br"}) | {"meta", "script", "style"}
_SPOKEN = {"alt", "title", "placeholder", "aria-label"}
_SPOKEN_META = {"description", "og:title", "og:description"}
_START_TAG = re.compile(r"""<\w(?:=\s*"[^"]*"|=\s*'[^']*'|[^<>])*+>""")
_ATTRIBUTE = re.compile(r"""(?<=\s)([^\s=]++)(\s*=\s*)("[^"]*"|'[^']*'|[^\s>]+)""")
_OTHER_CHARSET = re.compile(r"""<meta\b[^<>]*charset\s*=\s*+["']?+(?!utf-?8)""", re.IGNORECASE)


class _HtmlBlock(NamedTuple):
    """A stretch of a page that is translated at once."""

    start: int
    tags: dict[str, set[str]]  # by start tag as written, the attributes to translate


def render(source: SourceText, rendering: Rendering) -> str:
    page = render_fragment(source, rendering)
    if source.text.isascii() and _OTHER_CHARSET.search(source.text):
        return page.encode("ascii", "xmlcharrefreplace").decode()
    return page


def render_fragment(source: SourceText, rendering: Rendering, first_line: int = 1) -> str:
    parts, blocks = [], [*_blocks(source.text), _HtmlBlock(len(source.text), {})]
    for block, following in itertools.pairwise(blocks):
        text = source.text[block.start : following.start]
        with rendering.at(first_line - 1 + source.line(block.start)):
            body = rendering.translate(text, "html") if has_words(visible_text(text)) else text
            # The text layer returns tags as they were written.
            text = _START_TAG.sub(partial(_translated_tag, block, rendering), body)
        parts.append(text)
    return "".join(parts)


def _translated_tag(block: _HtmlBlock, rendering: Rendering, tag: re.Match[str]) -> str:
    names = block.tags.get(tag[0], set())

    def translated(attribute: re.Match[str]) -> str:
        name, equals, written = attribute.groups()
        quote = written[0] if written[0] in "\"'" else '"'
        old = new = html.unescape(written.strip(quote))
        if name.lower() in names and name.lower().endswith("lang"):
            new = rendering.direction.target if rendering.may_be_source(old) else old
        elif name.lower() in names:
            new = rendering.translate(old)
        escaped = html.escape(new, quote=False).replace(quote, html.escape(quote))
        return attribute[0] if new == old else f"{name}{equals}{quote}{escaped}{quote}"

    return _ATTRIBUTE.sub(translated, tag[0]) if names else tag[0]


def _blocks(page: str) -> list[_HtmlBlock]:
    """Cut a page before each block's tag, but never inside what is not to be translated."""
    blocks = [_HtmlBlock(0, {})]
    try:
        for _, _, start, tag in tokenize(page):
            if tag and tag.name in _CUT_BEFORE:
                blocks.append(_HtmlBlock(start, {}))
            if tag and not tag.forbids_translation:
                blocks[-1].tags[tag.raw] = _translatable_attributes(tag) & tag.attributes.keys()
    except InvalidHtml as error:
        raise Malformed(str(error).removeprefix("the text is "), error.line) from None
    return blocks


def _translatable_attributes(start_tag: StartTag) -> set[str]:
    tag, given, _ = start_tag
    if tag == "html":
        return {"lang", "xml:lang"}
    if tag == "meta" and (given.get("name") or given.get("property")) in _SPOKEN_META:
        return {"content"}
    is_button = tag == "input" and given.get("type") in ("submit", "button", "reset")
    return _SPOKEN | {"value"} if is_button else _SPOKEN
