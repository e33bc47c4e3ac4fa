"""Links to a Markdown file's headings, whose addresses are made of their words."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.anchors.index import unique_slug

from orchestrator.documents.formats.markdown_blocks import parse_blocks
from orchestrator.documents.rendering import Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.text.warnings import TextWarning

# A code span, which is passed over, or the address of a link, of a definition or in HTML.
_LINK = re.compile(
    r"""(?<!`)(`++)[^`\n]*+\1
    | (?:\]\( | \]: | \bhref=["']?) [ \t]*+ <?
      (?P<address>(?P<file>[\w./%-]{1,300}\.(?:mdx?|markdown))?\#(?P<slug>[^\s()<>"']++))""",
    re.VERBOSE,
)
_OWN_ID = re.compile(r"\{:? ?#[^{}]*\}\s*$")
_INLINE = MarkdownIt("commonmark").enable("strikethrough")


def with_heading_links(source: SourceText, translation: str, rendering: Rendering) -> str:
    """The translation, with its links leading to the translated headings."""
    if translation == source.text or not any(m["slug"] for m in _LINK.finditer(source.text)):
        return translation
    translated = SourceText(translation)
    references: dict[str, Any] = {}
    before, after = parse_blocks(source.text, references), parse_blocks(translation, {})
    for link in _links(source, before):
        if link["file"]:
            with rendering.at(source.line(link.start())):
                rendering.warn(TextWarning("link", link["address"]))
    old, new = (_slugs(tokens, references) for tokens in (before, after))
    renamed = {slug: now for slug, now in zip(old, new, strict=False) if slug != now}
    return translated.edited(
        Edit(*link.span("slug"), renamed[slug])
        for link in _links(translated, after)
        if not link["file"] and (slug := unquote(link["slug"]).lower()) in renamed
    )


def _links(source: SourceText, tokens: Sequence[Token]) -> Iterator[re.Match[str]]:
    blocks = (token.map for token in tokens if token.map and token.type in ("fence", "code_block"))
    code_lines = {line + 1 for first, end in blocks for line in range(first, end)}
    for link in _LINK.finditer(source.text):
        if link["slug"] and source.line(link.start()) not in code_lines:
            yield link


def _slugs(tokens: Sequence[Token], references: dict[str, Any]) -> Iterator[str]:
    """The address that GitHub gives each heading. One with an id of its own keeps that."""
    taken, suffixes = set[str](), dict[str, int]()
    for opening, heading in itertools.pairwise(tokens):
        if opening.type == "heading_open" and not _OWN_ID.search(heading.content):
            parts = _INLINE.parseInline(heading.content, references)[0].children or []
            text = "".join(part.content for part in parts if part.type in ("text", "code_inline"))
            kept = (c for c in text.lower() if c in " -_" or unicodedata.category(c)[0] in "LMN")
            yield unique_slug("".join(kept).replace(" ", "-"), taken, suffixes)
