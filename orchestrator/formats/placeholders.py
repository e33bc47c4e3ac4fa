"""Placeholders: what a program fills into a message, such as `%s`, `{name}` and `$HOME`.

How sure a match must be depends on where the text stands, so the grammar has four readings. Add a
new syntax to all of them, and to the examples in `tests/text/test_placeholders.py`. The last two
decide what a corpus trains on and holds out, so a change to them changes the data stage's key.
"""

import re


def _nested(depth: int) -> str:
    """A pattern for what may stand between two braces, with pairs of them `depth` deep."""
    inner = rf"|\{{{_nested(depth - 1)}\}}" if depth else ""
    return rf"(?:[^{{}}]{inner}){{0,2000}}+"


# 1. In running text, where a span needs its exact ends, and prose such as `{a b c d}` must pass.
# Every repetition is bounded, so a search takes linear time.
_CONVERSION = r"[-+#0']{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh|ll|[hlLqjzt])?[A-Za-z@]"
NAMED = (
    rf"\{{\{{{_nested(2)}\}}\}}",  # {{x}}
    r"\{%.{1,300}?%\}",
    # {x}, {0:.2f}, ${x} and ICU's arguments
    rf"[$%#]?\{{\s?[\w$#@.-]+(?: \w+){{0,2}}\s?(?:[,:!|\[(]{_nested(5)})?\}}",
    rf"%(?:\([\w.]{{1,80}}\)|\d{{1,2}}\$){_CONVERSION}",  # %(x)s, %1$s
    r"%[A-Za-z_]\w{2,40}%|%%|(?<!\d)%L?[1-9]\d?(?![\d.$]?\d|[A-Za-z])",  # %x%, and Qt's %1
    r"\$\w?\([\w.:-]{1,80}\)|(?<!\w)\$[A-Za-z_]\w*",
    r"(?<![\w:]):[a-z_]{2,40}\b:?",  # :name, and :smile:
    r"&(?:[A-Za-z]{2,10}|#\d{1,7}|#x[0-9A-Fa-f]{1,6});",
)
POSITIONAL = (
    rf"(?<!\d)%{_CONVERSION}|%[sd](?![\w'’])",
    rf"\{{(?:[:!]{_nested(1)})?\}}",
    r"\\[nrt]",
)
# The start of an ICU message whose branches hold text: `{n, plural,`.
_CHOICE_KIND = r",\s*(?:plural|select|selectordinal)\s*,"
CHOICE = re.compile(rf"\{{\s?\w+\s?{_CHOICE_KIND}")

# 2. In a program's message, where even a stray brace that a translation adds can break the program.
_DIRECTIVE = r"%(?:\([^()]*\)|\d+\$)?[-+#0]*+[\d*]*+(?:\.[\d*]++)?[hlLqjzt]*"
_BRACES = r"\{[^{}]*\}|[{}]"
IN_MESSAGE = re.compile(rf"(?<!\d){_DIRECTIVE}[sdifu@]|%[1-9](?!\d)|\$[A-Za-z_]\w*|{_BRACES}")
IN_PRINTF_MESSAGE = re.compile(rf"{_DIRECTIVE}[a-zA-Z%@]?|{_BRACES}")  # any percent sign counts
CHOICE_OPENING = rf"\{{\s*\w+\s*{_CHOICE_KIND}[^{{}}]*\{{"  # up to the first branch's text
OTHER_MESSAGE = r"\$t\([^()]*\)|@(?:\.\w+)?:\w+(?:\.\w+)*|\$\w+\$"  # a reference to one

# 3. As the whole content of an inline code of TMX or XLIFF, where the alternative is formatting.
AS_INLINE_CODE = re.compile(
    r"[$%#]?\{\{?\s*[\w$][^{}<>\\]*\}\}?|%(?:\(\w+\)|\d+\$)?[-+#0-9.]*l{0,2}[A-Za-z@]"
    r"|%\w+%|%\d+|[$:][A-Za-z_]\w*|\$\d"
)

# 4. In the case-folded lines of a whole corpus, where speed counts and exact ends do not.
COARSE = (
    r"\{\{[^{}]*\}\}|\{%[^{}]*%\}|\{\s?[^{}\s]*\s?\}|\{\w+,[^{}]*\}"
    r"|%[a-z_]\w{2,}%|%(?<!\d%)(?:\([\w.]+\)|\d+\$)?[-+#\d.*]*(?:ll?|z)?[a-z@]"
    r"|\\[nrt]|(?<![\w.+-])[$:][a-z_][\w-]*"
)


def is_positional_printf(placeholder: str) -> bool:
    """True for `%s` and its like, which are filled in their order; not for `%1$s` or `%(n)s`."""
    return re.fullmatch(r"%[^($]*[a-zA-Z@]", placeholder) is not None
