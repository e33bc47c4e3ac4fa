"""Quotation marks and brackets in any language's style, and what they enclose."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_PAIRED = ("Ps", "Pe", "Pi", "Pf")  # Unicode's opening, closing, initial and final punctuation
_MARKS = "\"'`<>＂＇" + "".join(
    mark for mark in map(chr, range(0x10000)) if unicodedata.category(mark) in _PAIRED
)
_SINGLE = "'‘’‚‛‹›＇"
_DOUBLE = '"“”„‟«»＂`「」『』〝〞〟'

# Not the apostrophe in "it's", nor the brackets of a footnote after a full stop.
MARK = re.compile(
    rf"[{re.escape(_MARKS)}](?<![^\W_]['’](?=[^\W_]))(?<![.\]]\[(?=\d{{1,3}}\]))"
    r"(?<![.\]]\[\d\])(?<![.\]]\[\d\d\])(?<![.\]]\[\d\d\d\])"
)


class Enclosure(NamedTuple):
    """The positions of two marks that belong together."""

    opening: int
    closing: int
    is_quotation: bool


def enclosures(line: str) -> Iterator[Enclosure]:
    """Each closing mark with its opening one. One that closes nothing is given as both."""
    unclosed: dict[str, list[int]] = defaultdict(list)
    for match in MARK.finditer(line):
        mark, position = match[0], match.start()
        kind = "single" if mark in _SINGLE else "double" if mark in _DOUBLE else "bracket"
        waiting = unclosed[kind]
        if _opens(line, position, is_awaited=bool(waiting)):
            waiting.append(position)
            continue
        opening = waiting.pop() if waiting else position
        for others in unclosed.values():  # such as the apostrophe of "'tis"
            del others[bisect_right(others, opening) :]
        yield Enclosure(opening, position, kind != "bracket")


def _opens(line: str, position: int, is_awaited: bool) -> bool:
    """Whether a mark opens. Spacing decides first: `“` opens in English and closes in German."""
    mark = line[position]
    category = {"<": "Ps", ">": "Pe"}.get(mark) or unicodedata.category(mark)
    if category in ("Ps", "Pe"):
        return category == "Ps"
    before, after = line[position - 1 : position].strip(), line[position + 1 : position + 2].strip()
    is_free_before = not before or unicodedata.category(before) == "Ps"
    is_free_after = not after or after in ".,;:!?)]"
    if is_free_before != is_free_after:
        return is_free_before
    return category == "Pi" if category in ("Pi", "Pf") else not is_awaited
