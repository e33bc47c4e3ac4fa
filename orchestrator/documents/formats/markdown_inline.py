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
    ends_sentence,
    has_role,
    joined,
    merged,
    plain_text,
    tag_code,
    translate_inline,
)
from orchestrator.documents.ordinals import with_plain_ordinals
from orchestrator.documents.rendering import Lost, Rendering
from orchestrator.formats.html import CODE_ELEMENT
from orchestrator.languages import primary
from orchestrator.text.warnings import TextWarning

_Rule = Callable[[StateInline, bool], bool]

_JSX_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
# What site generators add to CommonMark, in groups named for the role that each has.
_EXTENSION = re.compile(
    rf"""(?P<mark>
        ^\[[ xX]\](?=\s)  # a task's box
      | \[\^[^\s\[\]]+\]  # a footnote
      | \{{[#:][^{{}}]*\}}  # a heading's id, or attributes
      | \{{%[^{{}}]*%\}} | \{{\{{[<%][^{{}}]*\}}\}}  # a template's tag
      | !\[\[[^\[\]]+\]\]  # a wiki's embedded file
    ) | (?P<break>
        \[![A-Za-z-]+\][+-]?(?![(\[])[ ]*  # an alert or a callout
      | (?m:^:[ \t]+)  # a definition of several terms
    ) | (?P<word>
        \$\$[^$]+\$\$ | \$[^\s$](?:[^$\n]*[^\s$])?\$(?!\d)  # mathematics
      | {CODE_ELEMENT}
      | \[\[[^\[\]]+\]\](?!\()  # a wiki link
      | \{{[\w:-]+\}}`[^`]+`  # a role in MyST
    )""",
    re.VERBOSE | re.DOTALL,
)
_LABELLED_WIKI_LINK = re.compile(r"(\[\[[^|]+\|)(.+)\]\]")
_JSX_TAG = re.compile(rf"""<[A-Za-z][\w.]*+\s(?:[^<>{{}}"]|"[^"]*+"|{_JSX_BRACES})*+>""")
_BRACKETED = re.compile(r"\[(?P<slash>/?)(?P<name>-?@?[A-Za-z][\w-]*+)(?P<rest>[^\[\]]*+)\]")
_SHORTCODE_NAME = re.compile(r"[a-z][a-z\d_-]{2,}")
_SHORTCODE_END = re.compile(r"\[/([\w-]+)\]")
_LINK = Code("open", "[", "link")
_SHORTCUT_ENDS = ("]", "][]")
_BLOCK_MARK = re.compile(r"^(\d*)((?<=\d)[.)](?= )|(?<!\d)(?:[-+](?= )|[#>]))")

# Lines that are no part of a wrapped sentence.
_OWN_LINE = re.compile(
    r"\[![A-Za-z-]+\]|\$\$|\{%.*%\}$|\{\{[<%].*\}\}$|\[/?[\w-]+( [^\[\]]*=.*)?\]$"
)
_OWN_START = re.compile(r":[ \t]|:[\w-]+:\s|\| |(\*\*|__)[^*_]{1,40}(:\1|\1:)")  # **Name:** Tom
_TITLE_LINE = re.compile(r"(\*\*|__)[^*_]+\1$")
_LINE_BREAK = re.compile(r"<br ?/?>$", re.IGNORECASE)


def _push_code(state: StateInline, role: str | None, raw: str, name: str) -> None:
    state.push("extension", "", 0).meta = {"raw": raw, "role": role, "name": name}


def _extension(state: StateInline, silent: bool) -> bool:
    match = _EXTENSION.match(state.src, state.pos, state.posMax)
    if match:
        if not silent:
            _push_code(state, match.lastgroup, match[0], match[0])
        state.pos = match.end()
    return bool(match)


def _jsx_tag(state: StateInline, silent: bool) -> bool:
    """A tag of MDX, whose attributes may be JavaScript in braces."""
    match = _JSX_TAG.match(state.src, state.pos, state.posMax)
    if not (match and "{" in match[0]):
        return False
    if not silent:
        state.push("html_inline", "", 0).content = match[0]
    state.pos = match.end()
    return True


def _shortcode(state: StateInline, silent: bool) -> bool:
    """What is in brackets and no link nor prose: `[gallery id=1]`, `[b]…[/b]`, `[@smith2020]`."""
    if silent or not (match := _BRACKETED.match(state.src, state.pos, state.posMax)):
        return False
    name, rest = match["name"], match["rest"]
    if name in state.env["shortcodes"]:
        _push_code(state, "close" if match["slash"] else "open", match[0], name)
    elif "=" in rest or "@" in name or (not rest.strip(" /") and _SHORTCODE_NAME.fullmatch(name)):
        _push_code(state, "word", match[0], match[0])
        is_inside = len(match[0]) < len(state.src)
        state.tokens[-1].meta["may_be_prose"] = is_inside and match[0][1:-1].isalpha()  # [optional]
    else:
        return False
    state.pos = match.end()
    return True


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
_PARSER.inline.ruler.after("image", "shortcode", _shortcode)
_PARSER.inline.ruler.after("html_inline", "jsx_tag", _jsx_tag)
for _name in ("link", "image", "autolink"):
    _PARSER.inline.ruler.at(_name, _recording(getattr(rules_inline, _name)))
_PARSER.inline.ruler.at("backticks", _recording(rules_inline.backtick))


class InlineMarkdown:
    """Translates paragraphs. `references` has the link definitions that the file holds."""

    def __init__(self, references: dict[str, Any], rendering: Rendering) -> None:
        self._references, self._rendering = references, rendering

    def translate(self, lines: Sequence[str], gaps: Sequence[str]) -> str:
        """Translate a paragraph. `gaps` are the line ends and indentation between its `lines`."""
        language = primary(self._rendering.direction.source)
        breaks = (
            Code("wrap" if _is_wrapped(line, gap, after, language) else "break", gap)
            for gap, line, after in zip(gaps, lines, lines[1:], strict=False)
        )
        return self._translate(self._parse("\n".join(lines)), breaks)

    def _parse(self, text: str) -> list[Token]:
        shortcodes = set(_SHORTCODE_END.findall(text))
        return _PARSER.inline.parse(
            text, _PARSER, self._references | {"shortcodes": shortcodes}, []
        )

    def _translate(self, tokens: Sequence[Token], breaks: Iterator[Code]) -> str:
        written = merged(self._pieces(tokens, breaks))
        source = with_plain_ordinals(written)
        translated = translate_inline(source, self._rendering)
        if translated == merged(source):
            return joined(written)
        translated = _with_references(source, translated)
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
                if token.meta.get("may_be_prose"):
                    self._rendering.warn(TextWarning("untranslated", raw))
                role, name = token.meta.get("role", "word"), token.meta.get("name", raw)
                yield Code(role, unwrapped(self._with_wiki_label(raw)), name)

    def _with_wiki_label(self, code: str) -> str:
        """Translate the label of `[[Page|label]]`, on its own so that the link keeps all of it."""
        if not (link := _LABELLED_WIKI_LINK.fullmatch(code)):
            return code
        label = self._rendering.translate(link[2])
        if set(label) & set("[]|") - set(link[2]):
            raise Lost(code)
        return f"{link[1]}{label}]]"


def _is_wrapped(line: str, gap: str, after: str, language: str) -> bool:
    """Whether the line end between `line` and `after` only stands for a space."""
    is_marked = gap.startswith("  ") or _LINE_BREAK.search(line) or _OWN_START.match(after)
    if is_marked or _OWN_LINE.match(line) or _OWN_LINE.match(after):
        return False
    if not after.lstrip('*_["“')[:1].isupper():
        return True
    return not (
        _TITLE_LINE.match(line) or line.endswith(":") or ends_sentence(line, after, language)
    )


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
