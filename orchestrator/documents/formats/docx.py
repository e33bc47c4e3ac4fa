"""Word files: a zip archive, in which only the parts with running text are rewritten."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from orchestrator.documents import xml
from orchestrator.documents.formats.docx_language import render_styles
from orchestrator.documents.formats.docx_paragraphs import render_part
from orchestrator.documents.formats.docx_styles import Styles
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import SourceText, textual

MAX_MEMBERS = 10_000
MAX_UNPACKED_BYTES = 250_000_000
MAX_TEXT_BYTES = 50_000_000  # of the parts that are parsed, together

_CONTENT_TYPES = "[Content_Types].xml"
_STYLES = "word/styles.xml"
_TEXT_TYPES = tuple(
    f"wordprocessingml.{kind}+xml"
    for kind in ("document.main", "header", "footer", "footnotes", "endnotes")
)


def render(content: bytes, rendering: Rendering) -> bytes:
    members = _unpack(content)
    contents = {info.filename: data for info, data in members}
    parts = _text_parts(contents)
    _check_text_size([len(data) for info, data in members if info.filename in {*parts, _STYLES}])
    with _in_part(_STYLES):
        listing = contents.get(_STYLES, b"<styles/>").decode("utf-8-sig", errors="replace")
        styles = Styles(xml.parse(SourceText(listing)))
    rendered = {}
    for name in filter(parts.__contains__, contents):
        with _in_part(name):
            rendered[name] = textual(partial(render_part, name, styles))(contents[name], rendering)
    if rendered.items() <= contents.items():
        return content
    if _STYLES in contents:
        with _in_part(_STYLES):
            rendered[_STYLES] = textual(render_styles)(contents[_STYLES], rendering)
    return _pack([(info, rendered.get(info.filename, data)) for info, data in members])


@contextmanager
def _in_part(name: str) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise Malformed(str(error), f"{name} {error.place}".strip()) from None


def _unpack(content: bytes) -> list[tuple[zipfile.ZipInfo, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            infos = archive.infolist()
            if len(infos) > MAX_MEMBERS or sum(i.file_size for i in infos) > MAX_UNPACKED_BYTES:
                raise Malformed(
                    f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes or {MAX_MEMBERS:,} files; "
                    "split it"
                )
            if {i.compress_type for i in infos} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise zipfile.BadZipFile("Word does not use its kind of compression")
            # With a size, `read` inflates no more than that, even if the directory lies.
            return [(info, archive.open(info).read(info.file_size)) for info in infos]
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise Malformed(f"not a Word file ({error}); save it as .docx, with no password") from None


def _text_parts(members: dict[str, bytes]) -> set[str]:
    listing = members.get(_CONTENT_TYPES, b"<Types/>")
    _check_text_size([len(listing)])
    types = xml.parse(SourceText(listing.decode("utf-8-sig", errors="replace")))
    # Some writers give the body its type by default, and so do not list it.
    parts = {"word/document.xml"} | {
        override.get("PartName").removeprefix("/")
        for override in types.elements("Override")
        if override.get("ContentType").endswith(_TEXT_TYPES)
    }
    if not parts & members.keys():
        raise Malformed("not a Word file (it holds no document); save it as .docx")
    return parts


def _check_text_size(sizes: list[int]) -> None:
    if sum(sizes) > MAX_TEXT_BYTES:
        raise Malformed(f"its text unpacks to over {MAX_TEXT_BYTES:,} bytes; split it")


def _pack(members: list[tuple[zipfile.ZipInfo, bytes]]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for info, data in members:
            archive.writestr(info, data)
    return packed.getvalue()
