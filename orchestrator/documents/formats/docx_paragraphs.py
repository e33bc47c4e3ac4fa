"""Word's paragraphs. Word cuts a sentence into runs at will, so it is translated across them."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from orchestrator.documents import xml
from orchestrator.documents.formats.docx_fields import Field, field_at, field_kind
from orchestrator.documents.formats.docx_language import TargetLanguage
from orchestrator.documents.formats.docx_styles import Styles
from orchestrator.documents.inline import Code, Piece, Role, has_role, translate_inline
from orchestrator.documents.ordinals import is_ordinal_ending
from orchestrator.documents.rendering import Rendering
from orchestrator.documents.source import Edit, SourceText
from orchestrator.documents.xml import Element
from orchestrator.languages import primary
from orchestrator.text.sentences import split_sentences

_CONTAINERS = set("bdo customXml dir hyperlink ins moveTo sdt sdtContent smartTag".split())
_CACHES = {"proofErr", "lastRenderedPageBreak"}  # Word works these out again
_CHARACTERS = {"noBreakHyphen": "\u2011", "softHyphen": "\xad"}
_BREAKS = {"br", "cr", "tab", "ptab"}
_INVISIBLE = re.compile(r"<\w+:(?:lang|noProof|rtl)\b[^<>]*/>|</?\w+:rPr/?>|\s")
_INITIAL = re.compile(r"\W*+\w")
# The names of codes that are ours.
_RUN = "run"  # sets a phrase in another style
_HIDDEN = "hidden"


class _Styled(NamedTuple):
    """The text of a run. `start` is its start tag and properties; runs of one `look` are alike."""

    text: str
    start: str
    look: str
    is_raised: bool = False


_Item = _Styled | Code


def render_part(name: str, styles: Styles, source: SourceText, rendering: Rendering) -> str:
    root = xml.parse(source)
    return source.edited(_WordPart(name, root.prefix, styles, rendering).edits(root))


class _WordPart:
    def __init__(self, name: str, prefix: str, styles: Styles, rendering: Rendering) -> None:
        self._name, self._w, self._styles, self._rendering = name, prefix, styles, rendering
        self._target = TargetLanguage(rendering.direction, prefix)
        self._numbers = itertools.count(1)
        self._rewritten = 0  # how many texts have changed so far

    def edits(self, parent: Element) -> list[Edit]:
        edits, drop_cap = [], None
        for paragraph in parent.outermost(f"{self._w}p"):
            with self._rendering.at(f"{self._name} paragraph {next(self._numbers)}"):
                if not (self._is_drop_cap(paragraph) or self._styles.is_code(paragraph)):
                    edits += self._paragraph(paragraph, drop_cap)
            drop_cap = paragraph if self._is_drop_cap(paragraph) else None
        return edits

    def _is_drop_cap(self, paragraph: Element) -> bool:
        """Whether this is only the large first letter of the paragraph after it."""
        frame = (paragraph.find("pPr") or paragraph).find("framePr")
        return frame is not None and frame.get(f"{self._w}dropCap") in ("drop", "margin")

    def _paragraph(self, paragraph: Element, drop_cap: Element | None) -> list[Edit]:
        children = [child for child in paragraph.elements() if child.tag != "pPr"]
        letters = list(drop_cap.outermost(f"{self._w}t")) if drop_cap else []
        initial = "".join(element.text for element in letters)
        if not (translation := self._translated(children, paragraph, initial)):
            return []
        pieces, usual = translation
        edits = self._target.paragraph_edits(paragraph)
        if drop_cap and initial:
            initial, pieces = _without_initial(pieces)
            texts = itertools.chain([xml.escape(initial)], itertools.repeat(""))
            edits += [
                Edit(old.start, old.end, f"<{old.name}>{text}</{old.name}>")
                for old, text in zip(letters, texts, strict=False)
            ]
            edits += self._target.paragraph_edits(drop_cap)
        return [*edits, Edit(children[0].start, children[-1].end, self._written(pieces, usual))]

    def _translated(
        self, children: Sequence[Element], paragraph: Element, initial: str = ""
    ) -> tuple[list[Piece], str] | None:
        """The translation of some runs, and their usual style. None if nothing changes."""
        rewritten = self._rewritten
        items = _joined_runs(self._flattened(children, paragraph), initial)
        language = primary(self._rendering.direction.source)
        pieces, usual = _against_usual_style(list(_hidden_between_sentences(items, language)))
        translated = translate_inline(pieces, self._rendering)
        has_inner_change = self._rewritten > rewritten  # in a text box or a field
        if not has_inner_change and self._written(translated, usual) == self._written(
            pieces, usual
        ):
            return None
        self._rewritten += 1
        return translated, usual

    def _raw(self, *elements: Element) -> str:
        """Elements as they were, but with the text boxes in them translated."""
        return "".join(e.source.edited(self.edits(e), e.start, e.end) for e in elements)

    def _flattened(self, children: Sequence[Element], paragraph: Element) -> Iterator[_Item]:
        place = 0
        while place < len(children):
            child = children[place]
            if field := field_at(children, place):
                yield self._field(field, paragraph)
            elif child.name == f"{self._w}r":
                yield from self._run(child, paragraph)
            elif child.closing and (child.tag in _CONTAINERS or self._is_simple(child, "link")):
                inner = child.elements()
                settings = list(itertools.takewhile(lambda e: e.tag.endswith("Pr"), inner))
                yield Code("open", child.opening + "".join(e.raw for e in settings), child.name)
                yield from self._flattened(inner[len(settings) :], paragraph)
                yield Code("close", child.closing, child.name)
            elif child.closing and self._is_simple(child, "reference"):
                result = self._reference(child.elements(), paragraph)
                yield Code("word", child.opening + result + child.closing, child.text)
            elif child.tag.endswith(("Start", "End")):  # of a bookmark, or of a comment's range
                role: Role = "open" if child.tag.endswith("Start") else "close"
                yield Code(role, child.raw, f"#{child.tag[:3]}{child.get(f'{self._w}id')}")
            elif child.tag not in _CACHES:
                is_word = child.tag in ("fldSimple", "oMath")
                yield Code("word" if is_word else "mark", self._raw(child), child.text)
            place += len(field.runs) if field else 1

    def _is_simple(self, element: Element, kind: str) -> bool:
        """Whether this is a field of that kind, written as one element."""
        return element.tag == "fldSimple" and field_kind(element.get(f"{self._w}instr")) == kind

    def _field(self, field: Field, paragraph: Element) -> Code:
        kind, name = field_kind(field.instruction), field.instruction.strip()
        if not field.tail:
            return Code("open", self._raw(*field.head), "field")
        shown = field.result or field.runs
        if kind == "entry" or all(self._styles.is_hidden(run, paragraph) for run in shown):
            return Code("break", self._raw(*field.runs), _HIDDEN)
        if kind == "reference":
            result = self._reference(field.result, paragraph)
            return Code("word", self._raw(*field.head) + result + self._raw(*field.tail), name)
        return Code("word", self._raw(*field.runs), name)

    def _reference(self, runs: Sequence[Element], paragraph: Element) -> str:
        """A cross-reference is translated on its own, and so reads as the heading that it names."""
        translation = self._translated(runs, paragraph)
        return self._written(*translation) if translation else "".join(run.raw for run in runs)

    def _run(self, run: Element, paragraph: Element) -> Iterator[_Item]:
        has_text = run.find("t") is not None and run.find("fldChar") is None
        if has_text and self._styles.is_hidden(run, paragraph):
            yield Code("break", run.raw, _HIDDEN)
            return
        if has_text and self._styles.is_code(run):
            yield Code("word", run.raw, run.text)
            return
        found = run.find("rPr")
        properties = found.raw if found else ""
        start, look = (
            run.opening + self._target.run_properties(found),
            _INVISIBLE.sub("", properties),
        )
        for child in run.elements():
            if child.tag == "t" or child.tag in _CHARACTERS:
                text = _CHARACTERS.get(child.tag, child.text)
                yield _Styled(text, start, look, self._styles.is_raised(run, paragraph))
            elif child.tag != "rPr" and child.tag not in _CACHES:
                raw = f"{run.opening}{properties}{self._raw(child)}{run.closing}"
                if child.tag == "fldChar" and child.get(f"{self._w}fldCharType") == "end":
                    yield Code("close", raw, "field")
                else:
                    yield Code("break" if child.tag in _BREAKS else "mark", raw)

    def _written(self, pieces: Sequence[Piece], usual: str) -> str:
        w, parts, starts = self._w, [], [usual]
        for is_text, group in itertools.groupby(pieces, lambda piece: isinstance(piece, str)):
            if is_text:
                text = xml.escape("".join(map(str, group)))
                for tag, character in _CHARACTERS.items():
                    text = text.replace(character, f'</{w}t><{w}{tag}/><{w}t xml:space="preserve">')
                parts.append(f'{starts[-1]}<{w}t xml:space="preserve">{text}</{w}t></{w}r>')
                continue
            for code in group:
                assert isinstance(code, Code)
                if (code.role, code.name) == ("open", _RUN):
                    starts.append(code.raw)
                elif (code.role, code.name) == ("close", _RUN):
                    starts.pop()
                else:
                    parts.append(code.raw)
        return "".join(parts)


def _against_usual_style(items: Sequence[_Item]) -> tuple[list[Piece], str]:
    """A paragraph's pieces, and its commonest style. Text in any other is a marked phrase."""
    texts = [item for item in items if isinstance(item, _Styled)]
    lengths = Counter[str]()
    for text in texts:
        lengths[text.look] += len(text.text)
    usual = max(texts, key=lambda text: lengths[text.look], default=_Styled("", "", ""))
    pieces: list[Piece] = []
    for _, group in itertools.groupby(items, _look):
        first, *_ = run = list(group)
        if isinstance(first, Code):
            pieces += [code for code in run if isinstance(code, Code)]
        elif words := "".join(item.text for item in run if isinstance(item, _Styled)):
            marked: list[Piece] = [Code("open", first.start, _RUN), words, Code("close", "", _RUN)]
            pieces += [words] if first.look == usual.look else marked
    return pieces, usual.start


def _joined_runs(items: Iterable[_Item], initial: str) -> list[_Item]:
    """Join neighbours of one look, a drop cap and its word, and a number and its ordinal ending."""
    joined: list[_Item] = []
    for _, group in itertools.groupby(items, _look):
        first, *_ = run = list(group)
        if isinstance(first, Code):
            joined += run
            continue
        text, initial = initial + "".join(i.text for i in run if isinstance(i, _Styled)), ""
        before = joined[-1] if joined else None
        if first.is_raised and isinstance(before, _Styled) and is_ordinal_ending(before.text, text):
            joined[-1] = before._replace(text=before.text + text)
        else:
            joined.append(first._replace(text=text))
    return joined


def _look(item: _Item) -> str | None:
    return item.look if isinstance(item, _Styled) else None


def _hidden_between_sentences(items: Sequence[_Item], language: str) -> Iterator[_Item]:
    """Move hidden text to the end of the sentence that it is in, of which it is no part."""
    if not any(map(_is_hidden, items)):
        yield from items
        return
    visible = "".join(item.text for item in items if isinstance(item, _Styled))
    ends = {0, *itertools.accumulate(map(len, split_sentences(visible, language)))}
    ends |= {end + 1 for end in ends if end and visible[end : end + 1] == " "}
    waiting, done = list[_Item](), 0
    for item in items:
        if isinstance(item, _Styled):
            start, done = done, done + len(item.text)
            places = range(start + 1, done + 1) if waiting else ()
            if end := next((place for place in places if place in ends), None):
                yield item._replace(text=item.text[: end - start])
                yield from waiting
                waiting, item = [], item._replace(text=item.text[end - start :])
        elif _is_hidden(item) and (waiting or done not in ends):
            waiting.append(item)
            continue
        elif has_role(item, "break"):
            yield from waiting
            waiting = []
        yield item
    yield from waiting


def _is_hidden(item: _Item) -> bool:
    return isinstance(item, Code) and (item.role, item.name) == ("break", _HIDDEN)


def _without_initial(pieces: Sequence[Piece]) -> tuple[str, list[Piece]]:
    """Take off the first letter, with the quotation mark before it."""
    for place, piece in enumerate(pieces):
        if isinstance(piece, str) and (initial := _INITIAL.match(piece)):
            return initial[0], [*pieces[:place], piece[initial.end() :], *pieces[place + 1 :]]
    return "", list(pieces)
