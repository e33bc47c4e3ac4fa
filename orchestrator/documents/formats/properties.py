"""Java's `.properties`."""

import re

from orchestrator.documents.formats import keyed
from orchestrator.documents.messages import Messages
from orchestrator.documents.rendering import Rendering
from orchestrator.formats.keyed import Entry, properties
from orchestrator.text.warnings import TextWarning

_CHOICE = re.compile(r"\{\d+\s*,\s*choice\s*,")  # is kept whole, as a placeholder


def render(content: bytes, rendering: Rendering) -> bytes:
    catalogue = keyed.parse(".properties", content, rendering)
    # Every Java reads \u escapes. Only a file with other letters shows that its reader takes UTF-8.
    is_ascii = catalogue.text.isascii()

    def translate_value(entry: Entry, value: str) -> str:
        message = Messages(rendering).translate(entry.text or "", context=entry.context)
        if (choice := _CHOICE.search(value)) and rendering.estimate:
            rendering.warn(TextWarning("untranslated", f"{choice[0]}…}}"))
        return value if message == entry.text else properties.written(message, value, is_ascii)

    return keyed.translated(catalogue, rendering, translate_value)
