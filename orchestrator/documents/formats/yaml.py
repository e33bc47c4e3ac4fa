"""Messages in YAML. A Rails file has its language as the one key at the top."""

from orchestrator.documents.formats import keyed
from orchestrator.documents.messages import Messages
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.formats.keyed import Catalogue, Entry, yaml


def render(content: bytes, rendering: Rendering) -> bytes:
    catalogue = keyed.parse(".yml", content, rendering)
    source = SourceText(catalogue.text)

    def translate_value(entry: Entry, value: str) -> str:
        message = Messages(rendering).translate(entry.text or "", context=entry.context)
        is_same = message == entry.text
        return value if is_same else yaml.written(message, entry, value, source.newline)

    relabelling = _relabelling(catalogue, source, rendering)
    return keyed.translated(catalogue, rendering, translate_value, relabelling)


def _relabelling(catalogue: Catalogue, source: SourceText, rendering: Rendering) -> list[Edit]:
    if not (top := catalogue.language_key):
        return []
    start = top.span[0]
    if not rendering.may_be_source(top.key):
        problem = f"its messages are under {top.key}; correct that, or the source"
        raise Malformed(problem, source.line(start))
    old = source.text[start : source.text.index(":", start)]
    return [Edit(start, start + len(old), yaml.written(rendering.direction.target, top, old, ""))]
