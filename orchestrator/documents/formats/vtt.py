"""WebVTT subtitles. A cue is translated as in SubRip; notes, styles and regions stay."""

import html
import re
from collections.abc import Iterator

from orchestrator.documents.formats.srt import cue_pieces
from orchestrator.documents.inline import Code, Piece, joined, translate_inline
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText

# A line of times, and the lines after it up to an empty one or the next line of times.
_CUE = re.compile(
    r"(?<![^\r\n])[ \t]*+\d[\d:.,]*+[ \t]*+-->[^\r\n]*+"
    r"(?P<text>(?:(?:\r\n?+|\n)(?![^\r\n]*-->)[^\r\n]++)*+)"
)
_LANGUAGE = re.compile(r"WEBVTT[^\r\n]*(?:\r?\n[^\r\n]+)*?\r?\nLanguage: *(\S+)")  # YouTube's
# The tags that HTML would not allow: <c.yellow> and <v.loud Ann>, and times such as <00:01.500>.
_OWN_TAG = re.compile(r"(<(?:[a-z]+\.|\d+:)[^<>]*>)")
_VOICE = re.compile(r"</?v\b")


def render(source: SourceText, rendering: Rendering) -> str:
    if not source.text.lstrip().startswith("WEBVTT"):
        raise Malformed("not WebVTT; its first line must be WEBVTT", 1)
    edits = []
    if (language := _LANGUAGE.match(source.text)) and rendering.may_be_source(language[1]):
        edits.append(Edit(*language.span(1), rendering.direction.target))
    for cue in _CUE.finditer(source.text):
        with rendering.at(source.line(cue.start()) + 1):
            pieces = list(_pieces(cue["text"]))
            translation = translate_inline(pieces, rendering)
            if joined(translation) != joined(pieces):
                escaped = (html.escape(p, False) if isinstance(p, str) else p for p in translation)
                edits.append(Edit(*cue.span("text"), joined(escaped)))
    return source.edited(edits)


def _pieces(text: str) -> Iterator[Piece]:
    for piece in cue_pieces(text):
        if isinstance(piece, Code):
            yield Code("break", piece.raw) if _VOICE.match(piece.raw) else piece
            continue
        for place, part in enumerate(_OWN_TAG.split(piece)):
            if place % 2 == 0:
                yield html.unescape(part)
            elif part[1].isdigit():
                yield Code("mark", part)
            else:
                yield Code("break" if _VOICE.match(part) else "open", part, part[1:].split(".")[0])
