"""WebVTT subtitles. A cue is translated as in SubRip; notes, styles and regions stay."""

import html
import re
from collections.abc import Iterator
from functools import partial

from orchestrator.documents.formats.srt import cue_pieces, in_seconds
from orchestrator.documents.inline import Code, Piece
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.documents.subtitles import SPEAKER, Cue, cue_edits

# A line of times, and the lines after it up to an empty one or the next line of times.
_CUE = re.compile(
    r"(?<![^\r\n])[ \t]*+(\d[\d:.,]*+)[ \t]*+-->[ \t]*+([\d:.,]*+)[^\r\n]*+"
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
    cues = [
        Cue(*cue.span("text"), list(_pieces(cue["text"])), *map(in_seconds, cue.group(1, 2)))
        for cue in _CUE.finditer(source.text)
    ]
    edits += cue_edits(source, cues, rendering, partial(html.escape, quote=False))
    return source.edited(edits)


def _pieces(text: str) -> Iterator[Piece]:
    for piece in cue_pieces(text):
        if isinstance(piece, Code):
            yield Code("break", piece.raw, SPEAKER) if _VOICE.match(piece.raw) else piece
            continue
        for place, part in enumerate(_OWN_TAG.split(piece)):
            if place % 2 == 0:
                yield html.unescape(part)
            elif part[1].isdigit():
                yield Code("mark", part)
            elif _VOICE.match(part):
                yield Code("break", part, SPEAKER)
            else:
                yield Code("open", part, part[1:].split(".")[0])
