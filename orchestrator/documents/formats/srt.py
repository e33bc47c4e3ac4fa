"""SubRip subtitles. A cue is translated whole, and gets as many lines as it had."""

import re
from collections.abc import Iterator

from orchestrator.documents.inline import Code, Piece, joined, tag_code, translate_inline
from orchestrator.documents.rendering import Malformed, Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.formats.html import TAG

# A cue's number and times. Text runs up to the next of these, with or without a blank line.
_HEAD = re.compile(r"(?<![^\r\n])(?:[ \t]*\d+[ \t]*(?:\r\n?|\n))?[ \t]*\d+:[\d:,. ]+-+>[^\r\n]*")
_MARKUP = re.compile(
    rf"(?P<tag>{TAG})|(?P<style>\{{\\[^{{}}]*\}}|[♪♫])|(?P<newline>(?<! ) *+[\r\n]\s*)"
)
_SPEAKER = re.compile(r"(?:<[^<>]*>|\{[^{}]*\})*\s*[-–—]\s*")
_SENTENCE_END = re.compile(r"[.?!…。？！♪\])](?:[\s\"”]|<[^<>]*>)*$")


def render(source: SourceText, rendering: Rendering) -> str:
    heads = list(_HEAD.finditer(source.text))
    if source.text.strip() and not heads:
        raise Malformed("no subtitle has times such as 00:00:01,000 --> 00:00:02,500")
    edits = []
    for place, head in enumerate(heads, start=1):
        end = heads[place].start() if place < len(heads) else len(source.text)
        with rendering.at(source.line(head.end()) + 1):
            pieces = translate_inline(cue_pieces(source.text[head.end() : end]), rendering)
            edits.append(Edit(head.end(), end, joined(pieces)))
    return source.edited(edits)


def cue_pieces(text: str) -> Iterator[Piece]:
    done = line_start = 0
    for match in _MARKUP.finditer(text):
        yield text[done : match.start()]
        done = match.end()
        if match["newline"]:
            line, line_start = text[line_start : match.start()], match.end()
            is_break = _SPEAKER.match(text, done) or _SENTENCE_END.search(line[-200:])
            if dash := re.compile(r"[-–—][ \t]*").match(text, done):
                done = dash.end()
            yield Code("break" if is_break else "wrap", text[match.start() : done])
        else:
            yield tag_code(match[0]) if match["tag"] else Code("mark", match[0])
    yield text[done:]
