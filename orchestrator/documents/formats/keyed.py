"""What the keyed formats share: each message is replaced by its translation where it stands."""

from collections.abc import Callable, Iterable

from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.formats.keyed import Catalogue, Entry, NotValid

# From a message and its value as the file has it, to the value of its translation.
TranslateValue = Callable[[Entry, str], str]


def parse(ending: str, content: bytes, rendering: Rendering) -> Catalogue:
    try:
        return Catalogue.parse(ending, content, rendering.direction)
    except NotValid as error:
        raise Malformed(str(error), error.line) from None


def translated(
    catalogue: Catalogue,
    rendering: Rendering,
    translate_value: TranslateValue,
    other_edits: Iterable[Edit] = (),
) -> bytes:
    source, edits = SourceText(catalogue.text), list(other_edits)
    for entry in catalogue.entries:
        if entry.text:
            with rendering.at(source.line(entry.span[0])):
                value = translate_value(entry, source.text[slice(*entry.value)])
                edits.append(Edit(*entry.value, value))
    return catalogue.encoded(source.edited(edits))
