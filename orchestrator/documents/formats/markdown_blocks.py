"""The blocks of a Markdown file: CommonMark's, and those that site generators add."""

import bisect
import re
from collections.abc import MutableMapping
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote import footnote_plugin

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*[\r\n]+\S.*?[\r\n](?:\1|\.\.\.)[ \t]*(?![^\r\n])", re.S
)

# The first line of a stretch of code, and what ends it. `{}` stands for the name in the first.
_CODE_NAMES = "highlight|code|codeblock|comment|mermaid|math|katex|latex|graphviz|plantuml"
_CODE_STRETCHES = [
    (re.compile(rf"\{{%-?\s*({_CODE_NAMES})\b"), r"\{{%-?\s*end{}\b"),  # Liquid and Jinja
    (re.compile(rf"\{{\{{[<%]\s*({_CODE_NAMES})\b"), r"\{{\{{[<%]\s*/\s*{}\b"),  # Hugo
    (re.compile(r"(:::):*\s*\{(?:code|math|eval-rst|raw|toctree|mermaid)"), r"\n[ >\t]*{}"),  # MyST
    (re.compile(r"(\$\$)\s*$"), r"\$\$"),
    (re.compile(r"(\{/\*)"), r"\*/"),  # a comment in MDX
]
_CODE_LINE = re.compile(
    r"""-++8<-+ | <<<\s | \{!.*!\}\s*$ | \{\{\s*\#\w | [!@\#](?i:include|import)\s+["'<(\w./]
    | \[!(?i:include|code) | \[\[?_?(?i:toc)_?\]\]?\s*$ | \*\[[^\[\]]+\]:""",
    re.VERBOSE,
)
_IMPORTED = r"(?:\w+|(?:\w+,\s*)?(?:\*\s+as\s+\w+|\{[^{}]*\}))"
_JAVASCRIPT = re.compile(
    rf"""import\s+(?:type\s+)?(?:["'] | {_IMPORTED}\s+from\s+["'] | (?:\w+,\s*)?\{{[^{{}}]*$)
    | export\s+(?:[{{*] | (?:const|let|var)\s+(?:\w+\s*[=:]|[{{\[]) | (?:async\s+)?function\b
        | class\s+[A-Z] | default\s+(?:function\b|async\b|[({{\[A-Z]))""",
    re.VERBOSE,
)

# MkDocs's admonitions and tabs, whose body is indented. The plugin for them knows no tabs, and
# takes what follows two blank lines for code.
_INDENTED = re.compile(
    r'(?:!!!|\?\?\?\+?)\s*+[\w-]++(?:[^"]*+"(?P<title>.*)"|(?P<rest>.*))|===[!+]{0,2}\s+"(?P<tab>.*)"'
)
_MODIFIERS = {"inline", "end"}
# The fence of a container in Docusaurus, VitePress, MyST or pandoc. Only an admonition's argument
# is text.
_COLONS = re.compile(
    r":{3,}+\s*+(?:(?:[\w-]++|\{(?:admonition|note|tip|warning|dropdown|tab-item|card)\})"
    r"(?:\[(?P<title>.*)\]|\s++(?P<rest>[^{\s].*)))?"
)


def parse_blocks(text: str, references: MutableMapping[str, Any]) -> list[Token]:
    """The block tokens, without the front matter. Link definitions are put into `references`."""
    front = match[0] if (match := _FRONT_MATTER.match(text)) else ""
    return _PARSER.parse(re.sub(r"[^\r\n]", " ", front) + text[len(front) :], references)


def _line(state: StateBlock, number: int) -> str:
    """A line without its indentation and the marks of the quotes around it."""
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def _code(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Pass over code that has no fence: a template's, an include line, or MDX's JavaScript."""
    if state.is_code_block(first):
        return False
    line = _line(state, first)
    last = first if _CODE_LINE.match(line) else _last_of_stretch(state, first, end)
    if last is None and not silent and _JAVASCRIPT.match(line):  # which interrupts no paragraph
        last = _last_of_javascript(state, first, end)
    if last is not None and not silent:
        state.push("code_block", "code", 0).map = [first, last + 1]
        state.line = last + 1
    return last is not None


def _last_of_stretch(state: StateBlock, first: int, end: int) -> int | None:
    start = state.bMarks[first] + state.tShift[first]
    for opening, closing in _CODE_STRETCHES:
        if found := opening.match(state.src, start, state.eMarks[first]):
            place = _find(state, closing.format(found[1]), found.end())
            last = bisect.bisect_left(state.eMarks, place, first, end)
            return last if last < end else None
    return None


def _find(state: StateBlock, pattern: str, start: int) -> int:
    """Where the next match ends, or else past the text. Each stretch of it is searched once."""
    known: dict[str, tuple[int, int]] = state.env.setdefault("closings", {})
    searched_from, place = known.get(pattern, (0, -1))
    if not searched_from <= start < place:
        found = re.compile(pattern).search(state.src, start)
        known[pattern] = start, (place := found.end() if found else len(state.src) + 1)
    return place


def _last_of_javascript(state: StateBlock, first: int, end: int) -> int:
    """The code ends at a blank line, unless a bracket is open and the code goes on after it."""
    last, depth = first, 0
    for number in range(first, end):
        if line := _line(state, number):
            goes_on = depth > 0 and (state.sCount[number] > state.blkIndent or line[0] in ")]}")
            if number > last + 1 and not goes_on:
                break
            last = number
            depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
    return last


def _container(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Parse the first line of an admonition or a tab, and its body if that is indented."""
    line = _line(state, first).rstrip()
    found = None if state.is_code_block(first) else _INDENTED.match(line) or _COLONS.match(line)
    if silent or not found:
        return bool(found)
    title = found[found.lastgroup].strip() if found.lastgroup else ""
    if not _MODIFIERS.issuperset(title.split()):
        token = state.push("inline", "", 0)
        token.content, token.map = title, [first, first + 1]
    state.line = first + 1
    if found.re is _INDENTED:
        state.push("admonition_open", "div", 1)
        state.blkIndent += 4
        state.md.block.tokenize(state, first + 1, end)
        state.blkIndent -= 4
        state.push("admonition_close", "div", -1)
    return True


_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable("inline")
_PARSER.use(amsmath_plugin).use(deflist_plugin).use(footnote_plugin, move_to_end=False)
for _rule in (_code, _container):
    _PARSER.block.ruler.before(
        "table", _rule.__name__, _rule, {"alt": ["paragraph", "reference", "blockquote"]}
    )
