"""The elements of an XML file of any size, as translation tools write it."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from orchestrator.corpora.readers.files import opened
from orchestrator.errors import InputError

Element = Any

# What lies between two units is in memory at once. It may be a whole embedded source document.
MAX_UNIT_BYTES = 100_000_000
MAX_UNIT_TAGS = 1_000_000

_CHUNK = 1 << 16
_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")
# XML forbids these, also as references, but tools write them: Word's line break is \v.
_CONTROLS = bytes([*range(1, 9), 11, 12, *range(14, 32)])
_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_CONTROL_REFERENCE = re.compile(
    r"&#(?:x0*(?:[1-8bcefBCEF]|1[0-9a-fA-F])|0*(?:[1-8]|1[124-9]|2[0-9]|3[01]));"
)
_CUT_REFERENCE = re.compile(r"&#?\w{0,12}\Z")


def elements(path: Path, *names: str) -> Iterator[Element]:
    """Each element of these names, which is dropped from memory with all before it once used."""
    tags = [f"{{*}}{name}" for name in names]
    parser = etree.XMLPullParser(tag=tags, resolve_entities=False, encoding="utf-8", huge_tree=True)
    size = opened_tags = 0
    line = 1
    try:
        for chunk in _without_controls(_decoded(path)):
            size, opened_tags = size + len(chunk), opened_tags + chunk.count(b"<")
            if size > MAX_UNIT_BYTES or opened_tags > MAX_UNIT_TAGS:
                raise InputError(
                    f"{path}, line {line}: over {MAX_UNIT_BYTES:,} bytes or "
                    f"{MAX_UNIT_TAGS:,} tags follow before a unit ends; check how it was exported"
                )
            parser.feed(chunk)
            for _, element in parser.read_events():
                size, opened_tags, line = 0, 0, element.sourceline
                yield element
                element.clear()
                for node in (element, *element.iterancestors()):
                    while node.getparent() is not None and node.getprevious() is not None:
                        del node.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid XML: {error.msg}") from None


def _without_controls(chunks: Iterator[str]) -> Iterator[bytes]:
    """The chunks in UTF-8, with a space for each control character that XML forbids."""
    rest = ""
    for chunk in chunks:
        text = rest + chunk
        cut = _CUT_REFERENCE.search(text[-16:])
        rest = cut.group() if cut else ""
        yield _CONTROL_REFERENCE.sub(" ", text.removesuffix(rest)).encode().translate(_TO_SPACES)
    yield rest.encode()


def _decoded(path: Path) -> Iterator[str]:
    """A file's text in chunks, decoded by its byte-order mark, its declaration, or as UTF-8."""
    with opened(path) as file:
        chunk, line = file.read(_CHUNK), 1
        declared = _DECLARATION.match(chunk)
        encoding = declared[1].decode() if declared else json.detect_encoding(chunk)

        def wrong(fault: str) -> InputError:
            claim = f"declares the encoding {encoding}" if declared else "declares no encoding"
            return InputError(
                f"{path}, line {line}: the file {claim}, but {fault}; "
                'save it as UTF-8, with encoding="UTF-8" in its first line'
            )

        try:
            if declared and b"<?xml".decode(encoding, "replace") != "<?xml":
                raise wrong("is not written in it")
        except LookupError:
            raise wrong("there is none of that name") from None
        decoder = codecs.getincrementaldecoder(encoding)()
        # An 8-bit encoding decodes anything, so the first text beyond ASCII has to bear it out.
        is_confirmed = codecs.lookup(encoding).name.startswith("utf")
        while chunk:
            if not (is_confirmed or chunk.isascii()):
                if _is_utf_8(chunk):
                    raise wrong("is written in UTF-8")
                is_confirmed = True
            try:
                text = decoder.decode(chunk)
            except UnicodeDecodeError as error:
                line += error.object[: error.start].count(b"\n")
                raise wrong(f"this line is not {encoding.upper()}") from None
            yield text
            chunk, line = file.read(_CHUNK), line + text.count("\n")


def _is_utf_8(chunk: bytes) -> bool:
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(chunk).isascii()
    except UnicodeDecodeError:
        return False
