"""Android's string resources. The output has only what a `values-de` folder should override."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from translate.storage.aresource import AndroidResourceUnit

from orchestrator.documents import xml
from orchestrator.documents.formats import keyed
from orchestrator.documents.inline import Code, Piece, joined, tag_code
from orchestrator.documents.messages import Messages
from orchestrator.documents.rendering import Lost, Rendering
from orchestrator.documents.source import Edit
from orchestrator.formats.keyed import Catalogue, Entry, android
from orchestrator.formats.keyed.android import Markup

_ONLY_CDATA = re.compile(r"\s*<!\[CDATA\[(?:(?!\]\]>).)*+\]\]>\s*", re.DOTALL)


def render(content: bytes, rendering: Rendering) -> bytes:
    catalogue = keyed.parse(".xml", content, rendering)
    translate_value = partial(_translated, rendering=rendering)
    return keyed.translated(catalogue, rendering, translate_value, _removals(catalogue))


def _removals(catalogue: Catalogue) -> Iterator[Edit]:
    """Take out colours, untranslatable strings and the like. A copy would hide their changes."""
    for entry in catalogue.members.get((), []):
        if not catalogue.messages_in(entry):
            start, end = entry.span
            while catalogue.text[start - 1].isspace():
                start -= 1
            yield Edit(start, end, "")


def _translated(entry: Entry, value: str, rendering: Rendering) -> str:
    is_cdata = bool(_ONLY_CDATA.fullmatch(value))
    escape = partial(_escaped, is_cdata=is_cdata)
    parts = android.parts(value)
    markup = [part for part in parts if isinstance(part, Markup)]
    pieces = list(map(_piece, parts))
    if markup and (known := rendering.recall(entry.text or "", entry.context)):
        content = _with_markup(known, markup, escape)
    else:
        content = Messages(rendering, escape).translate(*pieces, context=entry.context)
    if content == joined(escape(piece) if isinstance(piece, str) else piece for piece in pieces):
        return value
    content = re.sub(r"\A | \Z", r"\\u0020", content)  # which Android would drop
    content = f"<![CDATA[{content}]]>" if is_cdata else content
    if not android.is_well_formed(content):
        raise Lost(markup[0].raw if markup else content)
    return content


def _piece(part: str | Markup) -> Piece:
    if isinstance(part, str):
        return part
    return tag_code(part.raw) if part.is_tag else Code("word", part.raw, part.shown)


def _with_markup(text: str, markup: list[Markup], escape: Callable[[str], str]) -> str:
    """A translation from the memory, in which the source's tags are tags again."""
    shown = {part.raw for part in markup if part.raw == part.shown}
    pieces = re.split(f"({'|'.join(map(re.escape, shown))})", text) if shown else [text]
    return "".join(piece if piece in shown else escape(piece) for piece in pieces)


def _escaped(text: str, is_cdata: bool) -> str:
    escaped = AndroidResourceUnit.escape(text, quote_wrapping_whitespaces=False)
    return escaped.replace("]]>", r"]]\u003E") if is_cdata else xml.escape(escaped)
