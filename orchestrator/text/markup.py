"""Translating HTML. Tags pass through as written, and translations enter only as escaped text."""

import html
import itertools
import re
from collections.abc import Sequence

from orchestrator.formats.html import HtmlToken, tokenize
from orchestrator.text.counts import is_numeric
from orchestrator.text.scripts import has_words, is_word_boundary
from orchestrator.text.segments import Lookup
from orchestrator.text.sentinels import CLOSING, COUNTS, MOVABLE, OPENING, Sentinels

_MAX_STRETCHES = 50
_WORD_OR_OBJECT = re.compile("[^\\W_]|[\U000f0000-\U000ffffd]")
_INSIDE = re.compile(r"<[^<>]*>([^<>]{1,80})</\w+>")
_DROP_CAP = re.compile(r"\W*[^\W\d_]")
_FIRST_LETTER = re.compile(r"(\s*)((?:[^\w<&]*\w)?)")


def render_html(document: str, translate: Lookup, objects: Sentinels) -> str:
    """Translate HTML. `translate` gets text without markup, with a sentinel for each object."""
    parts = []
    for is_fixed, group in itertools.groupby(tokenize(document), lambda t: t.kind == "fixed"):
        run = list(group)
        if is_fixed or not any(has_words(html.unescape(t.raw)) for t in run if t.kind == "text"):
            parts += [token.raw for token in run]
        else:
            parts.append(
                objects.reveal(_render_paragraph(_as_text(run, objects), translate, objects))
            )
            parts += [token.raw for token in run if token.kind == "wbr"]  # its word is gone
    return "".join(parts)


def _as_text(run: Sequence[HtmlToken], objects: Sentinels) -> list[HtmlToken]:
    """The run with one text token for all that stands between two phrasing tags."""
    tokens: list[HtmlToken] = []
    for is_tag, group in itertools.groupby(run, lambda token: token.kind in ("open", "close")):
        if is_tag:
            tokens += group
        else:
            texts = (
                _hidden(t.raw, objects) if t.kind == "object" else t.raw
                for t in group
                if t.kind != "wbr"
            )
            tokens.append(HtmlToken("text", "".join(texts)))
    return tokens


def _hidden(element: str, objects: Sentinels) -> str:
    """A file's placeholder arrives as an element of code, with its text inside."""
    inside = _INSIDE.fullmatch(element)
    return objects.hide(element, COUNTS if inside and is_numeric(inside[1]) else MOVABLE)


def _render_paragraph(run: list[HtmlToken], translate: Lookup, objects: Sentinels) -> str:
    """Translate a paragraph. The tags of a drop cap go around the translation's first letter."""
    found = re.match("(t?)(o+)t(c+)t", _shape(run))
    if found and len(found[2]) == len(found[3]) and not (found[1] and run[0].raw.strip()):
        capital, rest = run[found.end(2)].raw, run[found.end(3)].raw
        if (
            _DROP_CAP.fullmatch(capital)
            and capital.isupper()
            and rest.removeprefix(" ")[:1].isalpha()
        ):
            opening, closing = ("".join(t.raw for t in run[slice(*found.span(n))]) for n in (2, 3))
            first = HtmlToken("text", (run[0].raw if found[1] else "") + capital + rest)
            text = _render_run(_whole_words([first, *run[found.end() :]]), translate, objects)
            return _FIRST_LETTER.sub(lambda m: m[1] + opening + m[2] + closing, text, count=1)
    return _render_run(_whole_words(run), translate, objects)


def _whole_words(run: list[HtmlToken]) -> list[HtmlToken]:
    """Move each tag that is inside a word: to the word's start if it opens, else to its end."""
    places = [place for place, token in enumerate(run) if token.kind == "text"]
    run, before = list(run), places[0]
    for previous, after in itertools.pairwise(places):
        left, right, tags = run[before].raw, run[after].raw, run[previous + 1 : after]
        is_seam = len({tag.kind for tag in tags}) > 1 and len(left.strip()) > 1  # </del><ins>
        is_index = any(re.match("</?su[bp]", tag.raw, re.IGNORECASE) for tag in tags)
        if left[-1:].isalpha() and right[:1].islower() and not (is_index or is_seam):
            if all(tag.kind == "open" for tag in tags):
                cut = len(left) - len(_leading_letters(left[::-1]))
            else:
                cut = len(left) + len(_leading_letters(right))
            word = left + right
            run[before], run[after] = HtmlToken("text", word[:cut]), HtmlToken("text", word[cut:])
        before = after if run[after].raw else before
    return run


def _leading_letters(text: str) -> str:
    return "".join(itertools.takewhile(str.isalpha, text))


def _render_run(run: Sequence[HtmlToken], translate: Lookup, objects: Sentinels) -> str:
    """Translate the run whole, and find each marked phrase in it by its own translation.

    Where that fails, the model has to carry the tags as it does placeholders.
    """
    texts = {i: html.unescape(token.raw) for i, token in enumerate(run) if token.kind == "text"}
    worded = [i for i, text in texts.items() if _WORD_OR_OBJECT.search(text)]
    if len(worded) < 2:
        return "".join(
            _escape(translate(texts[i])) if i in worded else t.raw for i, t in enumerate(run)
        )
    stretches = [text for text in texts.values() if text]
    are_words = all(is_word_boundary(a[-1] + b[0], 1) for a, b in itertools.pairwise(stretches))
    if are_words and len(worded) <= _MAX_STRETCHES and (phrases := _phrases(run)) is not None:
        whole = translate("".join(texts.values()))
        if marked := _mark(whole, [(a, translate(texts[i]), b) for a, i, b in phrases]):
            return marked
    parts = (
        texts[i] if i in texts else objects.hide(t.raw, OPENING if t.kind == "open" else CLOSING)
        for i, t in enumerate(run)
    )
    return _escape(translate("".join(parts)))


def _shape(run: Sequence[HtmlToken]) -> str:
    """A letter for each token, to match patterns on: t for text, o and c for open and close."""
    return "".join(token.kind[0] for token in run)


def _phrases(run: Sequence[HtmlToken]) -> list[tuple[str, int, str]] | None:
    """The opening tags, text and closing tags of each phrase, if the run has only such tags."""
    shape = _shape(run)
    matches = [m for m in re.finditer("(?<!o)(o+)t(c+)", shape) if len(m[1]) == len(m[2])]
    if sum(2 * len(m[1]) for m in matches) != len(shape) - shape.count("t"):
        return None

    def raw(span: tuple[int, int]) -> str:
        return "".join(token.raw for token in run[slice(*span)])

    return [(raw(m.span(1)), m.end(1), raw(m.span(2))) for m in matches]


def _mark(whole: str, phrases: Sequence[tuple[str, str, str]]) -> str | None:
    places = []
    for opening, phrase, closing in phrases:
        words = re.escape(phrase.strip().rstrip(".。"))
        found = list(itertools.islice(re.finditer(rf"(?<!\w){words}(?!\w)", whole, re.I), 2))
        if not words or len(found) != 1:
            return None
        places.append((*found[0].span(), opening, closing))
    parts, done = [], 0
    for start, end, opening, closing in sorted(places):
        if start < done:
            return None
        parts += [_escape(whole[done:start]), opening, _escape(whole[start:end]), closing]
        done = end
    return "".join(parts) + _escape(whole[done:])


def _escape(text: str) -> str:
    return html.escape(text, quote=False)
