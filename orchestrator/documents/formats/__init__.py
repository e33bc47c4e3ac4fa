"""The formats that can be translated, by the ending of a file's name.

To add one, write a module in this folder and give its ending a line in `FORMATS`; the command and
the endpoint then take it. The module needs one function, `render(source, rendering)`, which returns
the file's text with its translations spliced in. `txt.py` is the shortest example. For a program's
messages see `json.py`, and for text with markup `srt.py`. It raises `Malformed` for a fault. A
binary format takes and returns bytes, and is listed without `textual`.

A format in which a file holds one language, and each message has a key, starts with a parser in
`orchestrator/formats/keyed/`; `properties.py` shows how little is then left to do here. If a corpus
can be in the format, its reader must know what is written here as unreviewed.
"""

from collections.abc import Callable

from orchestrator.documents.formats import (
    android,
    apple,
    docx,
    html,
    json,
    markdown,
    po,
    properties,
    qt,
    srt,
    txt,
    vtt,
    xliff,
    yaml,
)
from orchestrator.documents.rendering import Rendering
from orchestrator.documents.source import textual

FORMATS: dict[str, Callable[[bytes, Rendering], bytes]] = {
    ".po": textual(po.render),
    ".pot": textual(po.render),
    ".xlf": textual(xliff.render),
    ".xliff": textual(xliff.render),
    ".json": textual(json.render),
    ".arb": textual(json.render),
    ".xml": android.render,
    ".strings": apple.render_strings,
    ".xcstrings": textual(apple.render_catalogue),
    ".ts": textual(qt.render),
    ".properties": properties.render,
    ".yml": yaml.render,
    ".yaml": yaml.render,
    ".html": textual(html.render),
    ".htm": textual(html.render),
    ".md": textual(markdown.render),
    ".markdown": textual(markdown.render),
    ".srt": textual(srt.render),
    ".vtt": textual(vtt.render),
    ".docx": docx.render,
    ".txt": textual(txt.render),
}
