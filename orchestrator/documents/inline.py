"""Running text with a format's own markup in it, which the text layer takes as HTML."""

import html
import itertools
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from orchestrator.documents.rendering import Lost, Rendering
from orchestrator.formats.html import BLOCKS, CODE_ELEMENT
from orchestrator.formats.xliff import CODE_MARK, code_mark
from orchestrator.text.scripts import has_words
from orchestrator.text.sentences import split_sentences

Role = Literal[
    "open",  # with its "close", it marks a phrase: a link, or bold type
    "close",
    "word",  # stands for a word of the sentence: a variable, or a code span
    "mark",  # has no meaning in the sentence: a picture, or a footnote's number
    "break",  # no sentence runs across it
    "wrap",  # a line end that only stands for a space
]

_TAG = re.compile(r'<(?:span|img|br) id="(\d+)">|<code id="(\d+)">[^<]*</code>|</span>')
_GAP = re.compile(r"(?<=\S) (?=[^\W\d_])")  # only a letter can never start a list or a heading
_OTHER_STOPS = tuple("?!…。？！؟۔।॥։።។")
_CLOSING_MARKS = " \t\xa0\"'”“’»«」』)*_"
_CONTEXT = 40  # characters on either side of a full stop


class Code(NamedTuple):
    """Markup as the file has it. `name` pairs an open with a close, or spells out a word."""

    role: Role
    raw: str
    name: str = ""


Piece = str | Code


def translate_inline(pieces: Iterable[Piece], rendering: Rendering) -> list[Piece]:
    """Translate text with codes. Each comes back once, perhaps elsewhere, or `Lost` is raised."""
    source = merged(pieces)
    if not any(isinstance(piece, str) and has_words(piece) for piece in source):
        return source
    inner = [place for place, piece in enumerate(source) if not _is_outside_sentence(piece)]
    start, end = inner[0], inner[-1] + 1
    body = merged(" " if has_role(piece, "wrap") else piece for piece in source[start:end])
    translated = _translate(body, rendering)
    if translated == body:
        return source
    stretches = zip(_between_breaks(translated), _between_breaks(source[start:end]), strict=True)
    wrapped = (_wrapped(new, [p for p in old if has_role(p, "wrap")]) for new, old in stretches)
    return merged([*source[:start], *itertools.chain(*wrapped), *source[end:]])


def ends_sentence(line: str, following: str, language: str) -> bool:
    """Whether a sentence ends with this line. The full stop of `Mr.` ends none."""
    line = line.rstrip(_CLOSING_MARKS)[-_CONTEXT:]
    if not line.endswith("."):
        return line.endswith(_OTHER_STOPS)
    following = following[:_CONTEXT]
    if not following or (line + following).islower():  # this writer uses no capitals
        following = "The end"
    lengths = map(len, split_sentences(f"{line} {following}", language))
    return len(line) in itertools.accumulate(lengths)


def tag_code(raw: str) -> Code:
    """The code for an HTML tag in a message, a subtitle or a Markdown paragraph."""
    tag = re.match(r"<(/?)([\w:-]+)", raw)
    if tag is None:  # a comment
        return Code("mark", raw)
    name = tag[2].lower()
    if name in BLOCKS:
        return Code("break", raw)
    if raw.endswith("/>") or re.fullmatch(CODE_ELEMENT, raw, re.DOTALL):
        return Code("word", raw, raw)
    return Code("close" if tag[1] else "open", raw, name)


def joined(pieces: Iterable[Piece]) -> str:
    return "".join(piece if isinstance(piece, str) else piece.raw for piece in pieces)


def plain_text(pieces: Iterable[Piece]) -> str:
    return "".join(piece if isinstance(piece, str) else " " for piece in pieces)


def has_role(piece: Piece, *roles: Role) -> bool:
    return isinstance(piece, Code) and piece.role in roles


def _is_outside_sentence(piece: Piece) -> bool:
    return piece.isspace() if isinstance(piece, str) else piece.role in ("mark", "break", "wrap")


def merged(pieces: Iterable[Piece]) -> list[Piece]:
    """The pieces with neighbouring texts joined, and without empty ones."""
    result: list[Piece] = []
    for is_text, group in itertools.groupby(filter(None, pieces), lambda p: isinstance(p, str)):
        run = list(group)
        result += [joined(run)] if is_text else run
    return result


def _translate(pieces: Sequence[Piece], rendering: Rendering) -> list[Piece]:
    if all(isinstance(piece, str) for piece in pieces):
        return [rendering.translate(joined(pieces))]
    if known := _recalled(pieces, rendering):
        return known
    closes = code_pairs(pieces)
    missing = {place: code for place, code in enumerate(pieces) if isinstance(code, Code)}

    def spelled(tag: re.Match[str]) -> str:
        code = missing.get(int(tag[1] or tag[2] or -1))
        return code.name if code and code.role == "word" else code.raw if code else tag[0]

    markup = rendering.translate(_as_html(pieces, closes), "html", partial(_TAG.sub, spelled))
    translated, unclosed, done = list[Piece](), list[int](), 0
    for tag in _TAG.finditer(markup):
        number = tag[1] or tag[2]
        place = int(number) if number else unclosed.pop() if unclosed else None
        if place not in missing:
            raise Lost(tag[0])
        if place in closes:
            unclosed.append(closes[place])
        translated += [html.unescape(markup[done : tag.start()]), missing.pop(place)]
        done = tag.end()
    for code in missing.values():
        raise Lost(code.raw)
    return merged([*translated, html.unescape(markup[done:])])


def _recalled(pieces: Sequence[Piece], rendering: Rendering) -> list[Piece] | None:
    """The memory's version of a text with codes, if it has each once and they still nest."""
    codes, numbers = [piece for piece in pieces if isinstance(piece, Code)], itertools.count()
    marked = "".join(p if isinstance(p, str) else code_mark(next(numbers)) for p in pieces)

    def unmarked(target: str) -> list[Piece]:
        parts = enumerate(CODE_MARK.split(target))
        return merged(codes[int(part)] if place % 2 else part for place, part in parts)

    def fits(target: str) -> bool:
        is_whole = sorted(map(int, CODE_MARK.findall(target))) == list(range(len(codes)))
        return is_whole and len(code_pairs(unmarked(target))) == len(code_pairs(pieces))

    target = rendering.recall(marked, fits=fits)
    return unmarked(target) if target else None


def code_pairs(pieces: Sequence[Piece]) -> dict[int, int]:
    """The place of each open code's close. A code that would not nest properly gets no partner."""
    closes, unclosed = {}, list[tuple[str, int]]()
    for place, piece in enumerate(pieces):
        if isinstance(piece, Code) and piece.role == "open":
            unclosed.append((piece.name, place))
        elif isinstance(piece, Code) and piece.role == "close":
            for depth in reversed(range(len(unclosed))[-100:]):
                if unclosed[depth][0] == piece.name:
                    closes[unclosed[depth][1]] = place
                    del unclosed[depth:]
                    break
    return closes


def _as_html(pieces: Sequence[Piece], closes: dict[int, int]) -> str:
    parts, closing = [], set(closes.values())
    for place, piece in enumerate(pieces):
        if isinstance(piece, str):
            parts.append(html.escape(piece, quote=False))
        elif place in closes:
            parts.append(f'<span id="{place}">')
        elif place in closing:
            parts.append("</span>")
        elif piece.role == "word":
            parts.append(f'<code id="{place}">{html.escape(piece.name, quote=False)}</code>')
        else:
            parts.append(f'<{"br" if piece.role == "break" else "img"} id="{place}">')
    return "".join(parts)


def _between_breaks(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """The pieces, cut after each break."""
    stretches: list[list[Piece]] = [[]]
    for piece in pieces:
        stretches[-1].append(piece)
        if has_role(piece, "break"):
            stretches.append([])
    return stretches


def _wrapped(pieces: Sequence[Piece], wraps: Sequence[Piece]) -> list[Piece]:
    """Put the line ends back, at the spaces that make the lines most alike in length."""
    if not wraps:
        return list(pieces)
    width = len(plain_text(pieces)) / (len(wraps) + 1)
    wrapped, used, column = list[Piece](), 0, 0
    for piece in pieces:
        first, *words = _GAP.split(piece) if isinstance(piece, str) else [piece]
        wrapped.append(first)
        column += len(plain_text([first]))
        for word in words:
            is_full = used < len(wraps) and column + len(word) / 2 >= width * (used + 1)
            wrapped += [wraps[used] if is_full else " ", word]
            used += is_full
            column += 1 + len(word)
    return wrapped
