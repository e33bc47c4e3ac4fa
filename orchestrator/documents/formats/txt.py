"""Plain text, line for line."""

import re

from orchestrator.documents.rendering import Rendering
from orchestrator.documents.source import Edit, SourceText


def render(source: SourceText, rendering: Rendering) -> str:
    edits = []
    for line in re.finditer(r"[^\r\n]+", source.text):
        with rendering.at(source.line(line.start())):
            edits.append(Edit(*line.span(), rendering.translate(line[0])))
    return source.edited(edits)
