"""The formats that can be translated, by the ending of a file's name.

To add one, write a module in this folder and give its ending a line in `FORMATS`; the command and
the endpoint then take it. The module needs one function, `render(source, rendering)`, which returns
the file's text with its translations spliced in. `txt.py` is the shortest example. For a program's
messages see `qt.py`, and for text with markup `srt.py`. It raises `Malformed` for a fault. A format
that decodes the file itself takes and returns bytes, and is listed without `textual`.

A *keyed* format, in which a file holds one language and each message has a key, starts with a
parser in `orchestrator/formats/keyed/`; `properties.py` shows how little is then left to do here.
If programs also keep settings under that ending, list it in `_ALSO_SETTINGS` of `../sorting.py`,
or every such file in a project's folder is translated.

If a corpus can be in the new format, it needs an unreviewed mark, or a model would be trained on
its own output. Write the format's own mark, as `po.py` writes `fuzzy`, and have the reader in
`corpora/readers/` pass it to `unless_marked`. Keyed formats have one already: the hidden record
beside each output (`corpora/readers/records.py`).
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
    ".json": json.render,
    ".arb": json.render,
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
    ".mdx": textual(markdown.render),
    ".srt": textual(srt.render),
    ".vtt": textual(vtt.render),
    ".docx": docx.render,
    ".txt": textual(txt.render),
}
