"""The inside of a Markdown paragraph: emphasis, links, code spans and wrapped lines."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from orchestrator.documents.inline import (
    Code,
    Piece,
    has_role,
    joined,
    plain_text,
    tag_code,
    translate_inline,
)
from orchestrator.documents.rendering import Rendering
from orchestrator.formats.html import CODE_ELEMENT
from orchestrator.text.warnings import TextWarning

_Rule = Callable[[StateInline, bool], bool]

# What site generators add to CommonMark, in groups named for the role that each has.
_EXTENSION = re.compile(
    rf"""(?P<mark>
        ^\[[ xX]\](?=\s)  # a task's box
      | \[\^[^\s\[\]]+\]:?  # a footnote
      | \{{[#:][^{{}}]*\}}  # a heading's id, or attributes
      | \{{%[^{{}}]*%\}} | \{{\{{[<%][^{{}}]*\}}\}}  # a template's tag
    ) | (?P<break>
        \[![A-Z]+\] | (?m:^(?::::|!!!).*?$)  # an alert or an admonition
    ) | (?P<word>
        \$\$[^$]+\$\$ | \$[^\s$](?:[^$\n]*[^\s$])?\$(?!\d)  # mathematics
      | {CODE_ELEMENT}
    )""",
    re.VERBOSE | re.DOTALL,
)
_LINK = Code("open", "[", "link")
_SHORTCUT_ENDS = ("]", "][]")
_OWN_LINE = re.compile(r"\[![A-Z]+\]|:::|!!!|\$\$|\[\^[^\s\[\]]+\]:|\{%.*%\}$")
_BLOCK_MARK = re.compile(r"^(\d*)((?<=\d)[.)](?= )|(?<!\d)(?:[-+](?= )|[#>]))")


def _extension(state: StateInline, silent: bool) -> bool:
    match = _EXTENSION.match(state.src, state.pos, state.posMax)
    if match:
        if not silent:
            state.push("extension", "", 0).meta = {"raw": match[0], "role": match.lastgroup}
        state.pos = match.end()
    return bool(match)


def _recording(rule: _Rule) -> _Rule:
    """Have a rule note its text on its last token, which the parser would otherwise normalise."""

    def recorded(state: StateInline, silent: bool) -> bool:
        start = state.pos
        is_found = rule(state, silent)
        if is_found and not silent and state.tokens and not state.pending:
            meta = state.tokens[-1].meta
            meta["raw"] = state.src[start : state.pos]
            if rule is rules_inline.link or rule is rules_inline.image:
                bracket = state.src.index("[", start)
                meta["label_end"] = state.md.helpers.parseLinkLabel(state, bracket) - start
        return is_found

    return recorded


_PARSER = MarkdownIt("commonmark").enable("strikethrough")
_PARSER.inline.ruler.after("text", "extension", _extension)
for _name in ("link", "image", "autolink"):
    _PARSER.inline.ruler.at(_name, _recording(getattr(rules_inline, _name)))
_PARSER.inline.ruler.at("backticks", _recording(rules_inline.backtick))


class InlineMarkdown:
    """Translates paragraphs. `references` has the link definitions that the file holds."""

    def __init__(self, references: dict[str, Any], rendering: Rendering) -> None:
        self._references, self._rendering = references, rendering

    def translate(self, lines: Sequence[str], gaps: Sequence[str]) -> str:
        """Translate a paragraph. `gaps` are the line ends and indentation between its `lines`."""
        breaks = (
            Code("break" if gap.startswith("  ") or _is_alone(line, after) else "wrap", gap)
            for gap, line, after in zip(gaps, lines, lines[1:], strict=False)
        )
        return self._translate(self._parse("\n".join(lines)), breaks)

    def _parse(self, text: str) -> list[Token]:
        return _PARSER.inline.parse(text, _PARSER, self._references, [])

    def _translate(self, tokens: Sequence[Token], breaks: Iterator[Code]) -> str:
        source = list(self._pieces(tokens, breaks))
        translated = _with_references(source, translate_inline(source, self._rendering))
        # A character that was plain in the source stays plain; one that the model adds may not.
        new = set("\\`*_[]<|~") - set(plain_text(source))
        escapes = {ord(character): f"\\{character}" for character in new}
        parts = [p.translate(escapes) if isinstance(p, str) else p.raw for p in translated]
        if parts and isinstance(translated[0], str) and not _BLOCK_MARK.match(plain_text(source)):
            parts[0] = _BLOCK_MARK.sub(r"\1\\\2", parts[0])
        for mark in _emphasis(tokens) - _emphasis(self._parse("".join(parts))):
            self._rendering.warn(TextWarning("code", mark))
        return "".join(parts)

    def _pieces(self, tokens: Sequence[Token], breaks: Iterator[Code]) -> Iterator[Piece]:
        def unwrapped(raw: str) -> str:
            return re.sub("\n", lambda _: next(breaks).raw, raw)

        is_autolink = False
        for token in tokens:
            raw = token.meta.get("raw", "")
            if token.markup == "autolink":
                is_autolink = token.nesting > 0
                yield Code("word", raw, raw) if raw else ""
            elif token.type == "text":
                yield "" if is_autolink else token.content
            elif token.type == "softbreak":
                yield next(breaks)
            elif token.type == "hardbreak":
                yield Code("break", unwrapped("\\\n"))
            elif token.type == "link_open":
                yield _LINK
            elif token.type == "link_close":
                yield Code("close", unwrapped(_destination(token)), "link")
            elif token.type == "image":
                is_shortcut = _destination(token) in _SHORTCUT_ENDS
                children = token.children or []
                alt = unwrapped(token.content) if is_shortcut else self._translate(children, breaks)
                yield Code("mark", f"![{alt}{unwrapped(_destination(token))}")
            elif token.type == "html_inline":
                yield tag_code(unwrapped(token.content))
            elif token.nesting:
                yield Code("open" if token.nesting > 0 else "close", token.markup, token.markup)
            else:
                raw = raw or token.markup
                yield Code(token.meta.get("role", "word"), unwrapped(raw), raw)


def _is_alone(line: str, after: str) -> bool:
    is_note = line.startswith("[^")  # a footnote starts its line, but need not end there
    return bool(_OWN_LINE.match(after) or (_OWN_LINE.match(line) and not is_note))


def _destination(token: Token) -> str:
    """What follows a link's text, from its closing bracket on."""
    return str(token.meta["raw"][token.meta["label_end"] :])


def _with_references(source: Sequence[Piece], translated: Sequence[Piece]) -> list[Piece]:
    """Keep the reference of a link whose text changed: `[guide]` becomes `[Anleitung][guide]`."""
    before, after = _shortcuts(source), _shortcuts(translated)
    changed = {key: label for key, label in before.items() if after[key] != label}
    return [Code("close", f"][{changed[id(p)]}]") if id(p) in changed else p for p in translated]


def _shortcuts(pieces: Sequence[Piece]) -> dict[int, str]:
    """The text of each link that has no destination, by the identity of its closing code."""
    labels, start = {}, 0
    for place, piece in enumerate(pieces):
        if piece == _LINK:
            start = place + 1
        elif isinstance(piece, Code) and piece.raw in _SHORTCUT_ENDS:
            words = (" " if has_role(p, "wrap") else p for p in pieces[start:place])
            labels[id(piece)] = joined(words)
    return labels


def _emphasis(tokens: Sequence[Token]) -> Counter[str]:
    return Counter(t.markup for t in tokens if t.type in ("em_open", "strong_open", "s_open"))
