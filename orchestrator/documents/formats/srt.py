"""SubRip subtitles."""

import re
from collections.abc import Iterator

from orchestrator.documents.inline import Code, Piece, tag_code
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import SourceText
from orchestrator.documents.subtitles import Cue, cue_edits
from orchestrator.formats.html import TAG

# A cue's number and times. Text runs up to the next of these, with or without a blank line.
_HEAD = re.compile(
    r"(?<![^\r\n])(?:[ \t]*+\d++[ \t]*+(?:\r\n?|\n))?"
    r"[ \t]*+(?P<from>\d++:[\d:,. ]++)-++>[ \t]*+(?P<until>[\d:,.]*+)[^\r\n]*"
)
_TIME = re.compile(r"(?:(\d{1,4}):)?(\d\d?): ?(\d\d?)(?:[,.:](\d{1,3}))?")
_MARKUP = re.compile(
    rf"(?P<tag>{TAG})|(?P<style>\{{\\[^{{}}]*\}}|[♪♫])|(?P<newline>(?<! ) *+[\r\n]\s*)"
)


def render(source: SourceText, rendering: Rendering) -> str:
    heads = list(_HEAD.finditer(source.text))
    if source.text.strip() and not heads:
        raise Malformed("no subtitle has times such as 00:00:01,000 --> 00:00:02,500")
    cues = []
    for place, head in enumerate(heads, start=1):
        end = heads[place].start() if place < len(heads) else len(source.text)
        pieces = list(cue_pieces(source.text[head.end() : end]))
        cues.append(
            Cue(head.end(), end, pieces, in_seconds(head["from"]), in_seconds(head["until"]))
        )
    return source.edited(cue_edits(source, cues, rendering))


def in_seconds(time: str) -> float:
    hours, minutes, seconds, fraction = (
        found.groups("0") if (found := _TIME.match(time)) else "0000"
    )
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def cue_pieces(text: str) -> Iterator[Piece]:
    """A cue's text and markup, as `cue_edits` takes them."""
    done = 0
    for match in _MARKUP.finditer(text):
        yield text[done : match.start()]
        done = match.end()
        if match["tag"]:
            yield tag_code(match[0])
        else:
            yield Code("break" if match["newline"] else "mark", match[0])
    yield text[done:]
