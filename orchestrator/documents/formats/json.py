"""JSON message catalogues, and Flutter's ARB. Values are translated; keys are not."""

import json
import re
from collections.abc import Iterator

from orchestrator.documents.formats import keyed
from orchestrator.documents.messages import Messages
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.formats.keyed import Catalogue, Entry


def render(content: bytes, rendering: Rendering) -> bytes:
    catalogue = keyed.parse(".json", content, rendering)
    is_escaped = catalogue.text.isascii() and bool(re.search(r"\\u(?!00[0-7])", catalogue.text))

    def translate_value(entry: Entry, value: str) -> str:
        message = Messages(rendering).translate(entry.text or "", context=entry.context)
        return value if message == entry.text else json.dumps(message, ensure_ascii=is_escaped)

    relabelling = _relabelling(catalogue, rendering)
    return keyed.translated(catalogue, rendering, translate_value, relabelling)


def _relabelling(catalogue: Catalogue, rendering: Rendering) -> Iterator[Edit]:
    """Make an ARB file's `@@locale` the target."""
    for entry in (entry for entry in catalogue.entries if entry.path == ("@@locale",)):
        locale = json.loads(catalogue.text[slice(*entry.value)])
        if not isinstance(locale, str) or rendering.is_target(locale):
            continue
        if not rendering.may_be_source(locale):
            line = SourceText(catalogue.text).line(entry.span[0])
            raise Malformed(f"its @@locale is {locale}; correct that, or the source", line)
        yield Edit(*entry.value, json.dumps(rendering.direction.target.replace("-", "_")))
