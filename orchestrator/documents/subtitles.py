"""Subtitles. A sentence is translated whole, and then divided among the cues and lines it had."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestrator.documents.dividing import divided
from orchestrator.documents.inline import (
    Code,
    Piece,
    code_pairs,
    ends_sentence,
    has_role,
    joined,
    merged,
    plain_text,
    translate_inline,
)
from orchestrator.documents.rendering import Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.languages import primary
from orchestrator.text.sentences import split_sentences
from orchestrator.text.warnings import TextWarning

SPEAKER = "speaker"  # names a dash, or a "break" code that says who speaks from there on
_MAX_PAUSE = 1.5  # seconds between two cues, if only the missing full stop links them
_MAX_CUES = 8  # for one sentence; automatic captions have no punctuation at all

_DASH = re.compile(r"\s*+(?:[-–—]|>>)\s*")
_OWN_START = re.compile(r"[\[(]|[A-Z][A-Z .]{0,30}:")  # a sound, or the speaker's name
_ELLIPSES = ("...", "…")
_EMPHASIS = {"i", "b", "u", "em", "strong"}  # any other tag around a line tells who speaks


class Cue(NamedTuple):
    """A subtitle's text as pieces, with a "break" code for each line end. Times are in seconds."""

    start: int  # of its text in the file
    end: int
    pieces: Sequence[Piece]
    shown_from: float
    shown_until: float


@dataclass(eq=False)
class _Line:
    """A line of a cue. `lead` and `trail` are the tags and dashes around its words, which stay."""

    cue: int
    number: int  # in the file
    line_end: str  # before it
    lead: list[Piece]
    words: list[Piece]
    trail: list[Piece]
    voice: tuple[str, ...]  # the tags that are open here and tell who speaks
    translation: list[Piece] = field(default_factory=list)

    @property
    def text(self) -> str:
        return plain_text(self.words).strip()

    def written(self) -> list[Piece]:
        """A line whose words have all gone to the line before leaves only its tags."""
        is_emptied = self.words and not self.translation and self.line_end.isspace()
        line_end = Code("break", "" if is_emptied else self.line_end)
        return [line_end, *self.lead, *self.translation, *self.trail]


_Sentence = dict[_Line, list[Piece]]  # its part of each line


def cue_edits(
    source: SourceText,
    cues: Sequence[Cue],
    rendering: Rendering,
    escape: Callable[[str], str] = str,
) -> Iterator[Edit]:
    """Translate the cues of a file. `escape` writes text as the file does."""
    lines = [list(_lines(index, cue, source)) for index, cue in enumerate(cues)]
    language = primary(rendering.direction.source)
    spoken = [line for line in itertools.chain(*lines) if line.words]
    for passage in _passages(spoken, cues, language):
        for sentence, is_rest in _sentences(passage, language):
            parts = sentence
            first = next(iter(sentence))
            with rendering.at(first.number):
                if is_rest:
                    rendering.warn(TextWarning("divided", first.text))
                parts = _translated(sentence, rendering)
            for line, part in parts.items():
                line.translation += part
    for cue, cue_lines in zip(cues, lines, strict=True):
        pieces = [piece for line in cue_lines for piece in line.written()]
        if joined(pieces) != joined(cue.pieces):
            text = joined(escape(piece) if isinstance(piece, str) else piece for piece in pieces)
            yield Edit(cue.start, cue.end, text)


def _lines(index: int, cue: Cue, source: SourceText) -> Iterator[_Line]:
    rows: list[list[Piece]] = [[""]]  # each begins with the line end before it
    for piece in merged(cue.pieces):
        if has_role(piece, "break"):
            rows.append([piece])
        else:
            rows[-1].append(piece)
    bodies = [_with_dash_as_code(row[1:]) for row in rows]
    offset, open_tags, speaker = cue.start, list[Code](), ""
    for row, body, (start, end) in zip(rows, bodies, _word_spans(bodies), strict=True):
        lead, words, trail = body[:start], body[start:end], body[end:]
        open_tags = _still_open(open_tags, lead)
        if isinstance(row[0], Code) and row[0].name == SPEAKER:
            speaker = row[0].raw
        voice = (speaker, *(tag.raw for tag in open_tags if tag.name not in _EMPHASIS))
        line_end = joined(row[:1])
        yield _Line(index, source.line(offset + len(line_end)), line_end, lead, words, trail, voice)
        open_tags = _still_open(open_tags, trail)
        offset += len(joined(row))


def _with_dash_as_code(line: list[Piece]) -> list[Piece]:
    for place, piece in enumerate(line):
        if isinstance(piece, str) and piece.strip():
            if not (dash := _DASH.match(piece)):
                break
            marked: list[Piece] = [Code("mark", dash[0], SPEAKER), piece[dash.end() :]]
            return merged([*line[:place], *marked, *line[place + 1 :]])
    return line


def _word_spans(lines: Sequence[Sequence[Piece]]) -> Iterator[tuple[int, int]]:
    """Where each line's words begin and end, with the tags that mark only some of them."""
    pieces = list(itertools.chain(*lines))
    offsets = [0, *itertools.accumulate(map(len, lines))]
    ranges = [range(*ends) for ends in itertools.pairwise(offsets)]
    inner: set[int] = set()
    for places in ranges:
        if worded := [place for place in places if _is_word(pieces[place])]:
            inner.update(range(worded[0], worded[-1] + 1))
    for pair in code_pairs(pieces).items():
        if not inner.isdisjoint(pair):
            inner.update(pair)
    for places in ranges:
        found = [place - places.start for place in places if place in inner]
        yield (found[0], found[-1] + 1) if found else (len(places), len(places))


def _is_word(piece: Piece) -> bool:
    return bool(piece.strip()) if isinstance(piece, str) else piece.role == "word"


def _still_open(tags: list[Code], pieces: Sequence[Piece]) -> list[Code]:
    for code in (piece for piece in pieces if isinstance(piece, Code)):
        if code.role == "open":
            tags = [*tags[-10:], code]
        elif code.role == "close":
            tags = [tag for tag in tags if tag.name != code.name]
    return tags


def _passages(lines: Sequence[_Line], cues: Sequence[Cue], language: str) -> list[list[_Line]]:
    """The lines in groups. No sentence runs from one group into the next."""
    ends = sum(ends_sentence(line.text, "", language) for line in lines)
    is_punctuated = ends * 2 * _MAX_CUES >= len(lines)
    passages = [[line] for line in lines[:1]]
    for line, following in itertools.pairwise(lines):
        pause = cues[following.cue].shown_from - cues[line.cue].shown_until
        if _goes_on(line, following, is_punctuated and pause <= _MAX_PAUSE, language):
            _set_ellipses_aside(line, following)
            passages[-1].append(following)
        else:
            passages.append([following])
    return passages


def _goes_on(line: _Line, following: _Line, follows_closely: bool, language: str) -> bool:
    """Whether a sentence runs on. In a cue that `follows_closely`, a capital may start a name."""
    text, after = line.text, following.text
    is_lower = after.lstrip(".… ")[:1].islower()
    between = [code for code in (*line.trail, *following.lead) if isinstance(code, Code)]
    if (
        line.voice != following.voice
        or any(code.name == SPEAKER or code.raw in ("♪", "♫") for code in between)
        or _OWN_START.match(after)
        or (text.endswith(("]", ")")) and (text[0] in "[(" or not is_lower))
    ):
        return False
    if text.endswith(_ELLIPSES):
        return is_lower or after.startswith(_ELLIPSES)
    if ends_sentence(text, after, language):
        return False
    if line.cue == following.cue or is_lower or text.endswith((",", "،", "，", "、")):
        return True
    is_caption = (text.isupper() and not after.isupper()) or (text.istitle() and " " in text)
    has_letters = all(any(map(str.isalpha, side)) for side in (text, after))
    return follows_closely and has_letters and not is_caption


def _set_ellipses_aside(line: _Line, following: _Line) -> None:
    """Dots that only say that a sentence goes on stay where they are, and out of the sentence."""
    last, first = line.words[-1], following.words[0]
    if isinstance(last, str) and last.rstrip().endswith(_ELLIPSES) and (kept := last.rstrip(".… ")):
        line.words[-1], line.trail = kept, [last[len(kept) :], *line.trail]
    if isinstance(first, str) and first.startswith(_ELLIPSES) and (kept := first.lstrip(".… ")):
        following.words[0], following.lead = kept, [*following.lead, first.removesuffix(kept)]


def _sentences(passage: Sequence[_Line], language: str) -> Iterator[tuple[_Sentence, bool]]:
    """A passage's sentences, and for each whether it is the rest of one that was too long."""
    if len(passage) == 1:
        yield {passage[0]: passage[0].words}, False
        return
    placed = [(line, piece) for line in passage for piece in line.words]
    closes = code_pairs([piece for _, piece in placed])
    sentence: _Sentence = {}
    is_rest, tag_end = False, -1
    for place, (line, piece) in enumerate(placed):
        is_in_tag = place <= tag_end
        if sentence and not is_in_tag and line.cue - next(iter(sentence)).cue >= _MAX_CUES:
            yield sentence, is_rest
            sentence, is_rest = {}, True
        tag_end = max(tag_end, closes.get(place, -1))
        is_whole = is_in_tag or isinstance(piece, Code)
        first, *others = [piece] if is_whole else split_sentences(joined([piece]), language)
        sentence.setdefault(line, []).append(first)
        for other in others:
            yield sentence, is_rest
            sentence, is_rest = {line: [other]}, False
    yield sentence, is_rest


def _translated(sentence: _Sentence, rendering: Rendering) -> _Sentence:
    if len(sentence) == 1:
        return {line: translate_inline(part, rendering) for line, part in sentence.items()}
    whole = merged([piece for part in sentence.values() for piece in (" ", *part)][1:])
    if (translation := translate_inline(whole, rendering)) == whole:
        return sentence
    widths = defaultdict[int, dict[_Line, int]](dict)  # by cue
    for line, part in sentence.items():
        widths[line.cue][line] = 1 + len(plain_text(part))
    shares = divided(translation, [sum(lines.values()) for lines in widths.values()])
    parts: _Sentence = {}
    for place, lines in enumerate(widths.values()):
        # With fewer words than cues, some stay on the screen for longer, and no cue is blank.
        share = shares[place * len(shares) // len(widths)]
        parts.update(zip(lines, divided(share, list(lines.values())), strict=False))
    return parts
