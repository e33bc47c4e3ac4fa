"""Markdown: CommonMark, with what GitHub and the common site generators add."""

import itertools

from markdown_it.token import Token

from orchestrator.documents.formats.html import render_fragment
from orchestrator.documents.formats.markdown_anchors import with_heading_links
from orchestrator.documents.formats.markdown_blocks import parse_blocks
from orchestrator.documents.formats.markdown_inline import InlineMarkdown
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText

MAX_CHARACTERS = 2_000_000  # the parser can take a second for 50,000


def render(source: SourceText, rendering: Rendering) -> str:
    if len(source.text) > MAX_CHARACTERS:
        raise Malformed(f"it has over {MAX_CHARACTERS:,} characters; split it")
    references: dict[str, object] = {}
    tokens = parse_blocks(source.text, references)
    inline, starts = InlineMarkdown(references, rendering), [*source.line_starts, len(source.text)]
    edits, quotes, cell_end = [], 0, 0
    for parent, token in itertools.pairwise([Token("", "", 0), *tokens]):
        quotes += token.nesting if token.tag == "blockquote" else 0
        if not (token.map and token.content.strip()):
            continue
        first, last = token.map[0], max(token.map[1], token.map[0] + 1)  # a term's map is empty
        if token.type == "html_block" and not quotes:
            start, end = starts[first], starts[last]
            block = render_fragment(SourceText(source.text[start:end]), rendering, first + 1)
            edits.append(Edit(start, end, block))
        elif token.type in ("inline", "html_block"):
            is_cell = parent.type in ("th_open", "td_open")
            if is_cell:
                spans = [_cell(source, token.content, max(cell_end, starts[first]))]
                cell_end = spans[0][1]
            else:
                spans = _lines(source, token.content, starts[first : last + 1])
            lines = [source.text[slice(*span)] for span in spans]
            gaps = [source.text[a[1] : b[0]] for a, b in itertools.pairwise(spans)]
            with rendering.at(first + 1):
                edits.append(Edit(spans[0][0], spans[-1][1], inline.translate(lines, gaps)))
    return with_heading_links(source, source.edited(edits), rendering)


def _lines(source: SourceText, content: str, starts: list[int]) -> list[tuple[int, int]]:
    """Where a block's lines are in the file, without the marks of the lists and quotes around."""
    spans, candidates = [], itertools.pairwise(starts)
    for line in (line.strip(" \t") for line in content.rstrip("\n").split("\n")):
        for start, end in candidates:  # the parser drops a first line of no-break spaces
            if (found := source.text[start:end].rstrip("\r\n").rfind(line)) >= 0:
                spans.append((start + found, start + found + len(line)))
                break
    return spans


def _cell(source: SourceText, content: str, after: int) -> tuple[int, int]:
    written = content.replace("|", "\\|")
    start = source.text.index(written, after)
    return start, start + len(written)
