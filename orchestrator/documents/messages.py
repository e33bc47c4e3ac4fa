"""A program's messages, which hold placeholders, tags and ICU plurals among their words."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from orchestrator.documents import date_patterns
from orchestrator.documents.inline import (
    Code,
    Piece,
    joined,
    merged,
    plain_text,
    tag_code,
    translate_inline,
)
from orchestrator.documents.labels import Label
from orchestrator.documents.rendering import Lost, Rendering
from orchestrator.formats.html import ENTITY, TAG
from orchestrator.formats.placeholders import (
    CHOICE_OPENING,
    IN_MESSAGE,
    OTHER_MESSAGE,
    is_positional_printf,
)
from orchestrator.text.warnings import TextWarning

# What Sphinx's messages have of reStructuredText: a role, a link, a literal, a footnote's mark.
_ROLE = r"(?<![\w:]):(?:[\w+.-]{1,40}:){1,2}`[^`]++`|(?<![\w`])`[^`]++`__?(?!\w)"
_RST_WORD = r"``[^`]++``|(?<!\S)\|[\w-]{1,40}\|_{0,2}(?!\w)|\[[\w#*]{1,40}\]_"
_TITLED = re.compile(r"([^`]*`)([^<`]*[^\s<`])(\s+<[^<>]*>`_*)")  # :doc:`the title <target>`

# An ICU choice is cut into `{n, plural, one {`, `} other {` and `}}`, with its branches between.
_MARKUP = re.compile(
    rf"""(?P<role>{_ROLE})
    | (?P<tag>{TAG})
    | (?P<choice>{CHOICE_OPENING})
    | (?P<word>{ENTITY} | {OTHER_MESSAGE} | {_RST_WORD} | {date_patterns.IN_SENTENCE})
    | (?P<argument>\{{[^{{}}]*\}})
    | (?P<branch>\}}\s*[=\w-]+\s*\{{)
    | (?P<end>\}}\s*\}})
    | (?P<count>\#)
    | (?P<break>[\r\n]\s* | [ ]::\Z | [ ]\|[ ])  # the bar parts Vue's plural forms
    """,
    re.VERBOSE | re.DOTALL,
)

_Token = tuple[str | None, Piece]  # with the name of its group in _MARKUP


@dataclass(frozen=True)
class Messages:
    """Translates messages. `escape` writes text as the file does; `pattern` finds placeholders."""

    rendering: Rendering
    escape: Callable[[str], str] = str
    pattern: re.Pattern[str] = IN_MESSAGE

    def translate(self, *pieces: Piece, context: str = "") -> str:
        """Translate one message. Raises `Lost` if its program could not format the result."""
        source, is_plain = joined(pieces), all(isinstance(piece, str) for piece in pieces)
        if is_plain and (known := self.rendering.recall(source, context)):
            # Translators may reorder placeholders and add plural forms, but seldom drop one.
            if len(self.pattern.findall(known)) < len(self.pattern.findall(source)):
                lost = _first_difference(source, known, self.pattern)
                self.rendering.warn(TextWarning("placeholder", str(lost)))
            return self.escape(known)
        if is_plain and date_patterns.is_date_pattern(source):
            for word in date_patterns.literal_words(source):
                self.rendering.warn(TextWarning("untranslated", word))
            return self.escape(source)
        return self._until_brace(self._tokens(pieces), is_branch=False)[0]

    def _tokens(self, pieces: Iterable[Piece]) -> Iterator[_Token]:
        for piece in pieces:
            if isinstance(piece, Code):
                yield None, piece
                continue
            done = 0
            for match in _MARKUP.finditer(piece):
                yield None, piece[done : match.start()]
                yield match.lastgroup, match[0]
                done = match.end()
            yield None, piece[done:]

    def _until_brace(self, tokens: Iterator[_Token], is_branch: bool) -> tuple[str, str | None]:
        """Translate a message, or one branch of a choice; and say which token ended it."""
        pieces: list[Piece] = []
        for kind, piece in tokens:
            if isinstance(piece, Code) or kind in (None, "argument"):
                pieces.append(piece)
            elif kind in ("branch", "end") and is_branch:
                return self._sentences(pieces) + self.escape(piece), kind
            elif kind == "choice":
                pieces.append(Code("word", self._choice(piece, tokens), f"{piece}…}}}}"))
            elif kind == "role":
                pieces.append(Code("word", self.escape(self._role(piece)), piece))
            elif kind == "tag":
                pieces.append(tag_code(piece)._replace(raw=self.escape(piece)))
            elif kind == "word" or (kind == "count" and is_branch):
                pieces.append(Code("word", self.escape(piece), piece))
            else:
                pieces.append(Code("break", self.escape(piece)) if kind == "break" else piece)
        return self._sentences(pieces), None

    def _choice(self, opening: str, tokens: Iterator[_Token]) -> str:
        parts = [self.escape(opening)]
        while True:
            branch, ending = self._until_brace(tokens, is_branch=True)
            parts.append(branch)
            if ending != "branch":
                return "".join(parts)

    def _role(self, role: str) -> str:
        """A role or a link with its title translated, on its own so that the syntax stays whole."""
        if not (parts := _TITLED.fullmatch(role)):
            return role
        title = self.rendering.translate(parts[2]).strip()
        if re.search("[`<>]", title) or _first_difference(parts[2], title, self.pattern):
            raise Lost(role)
        return parts[1] + (title if parts[2].endswith(".") else title.rstrip(".")) + parts[3]

    def _translated(self, pieces: list[Piece]) -> list[Piece]:
        """Translate words, without the marks that a model would take for spelling."""
        last = pieces[-1] if pieces else ""
        if isinstance(last, str) and last.endswith("::") and " " in plain_text(pieces):
            # In reStructuredText this shows as one colon, and announces a block of code.
            *start, end = translate_inline([*pieces[:-1], last[:-1]], self.rendering)
            closing = [end.rstrip(" \xa0.:：。"), "::"] if isinstance(end, str) else [end, "::"]
            return _with_roles_apart([*start, *closing])
        language = self.rendering.direction.source
        if len(pieces) == 1 and isinstance(last, str) and (label := Label.parse(last, language)):
            translation = self.rendering.translate(label.text)
            return pieces if translation == label.text else [label.marked(translation)]
        return _with_roles_apart(translate_inline(pieces, self.rendering))

    def _sentences(self, pieces: list[Piece]) -> str:
        translated = self._translated(merged(pieces))
        source = plain_text(pieces)
        if span := _first_difference(source, plain_text(translated), self.pattern):
            raise Lost(span)
        text = "".join(self.escape(p) if isinstance(p, str) else p.raw for p in translated)
        # In ICU, the apostrophe of l'{name} would turn the argument into plain text.
        return text if "'{" in source or "'#" in source else re.sub(r"(?<=\w)'(?=[{#])", "’", text)


def _with_roles_apart(pieces: list[Piece]) -> list[Piece]:
    """Put a space between a role and a letter, since Sphinx would not see the role otherwise."""
    spaced: list[Piece] = []
    for before, piece, after in zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False):
        is_role = isinstance(piece, Code) and re.fullmatch(_ROLE, piece.name)
        left = " " if is_role and plain_text([before])[-1:].isalnum() else ""
        right = " " if is_role and plain_text([after])[:1].isalnum() else ""
        spaced += [left, piece, right]
    return merged(spaced)


def _first_difference(source: str, translation: str, pattern: re.Pattern[str]) -> str | None:
    """A placeholder that was lost or added, or moved although it is filled by its position."""
    before, after = pattern.findall(source), pattern.findall(translation)
    for span in (Counter(before) - Counter(after)) + (Counter(after) - Counter(before)):
        return str(span)
    in_order = zip(
        filter(is_positional_printf, before), filter(is_positional_printf, after), strict=True
    )
    return next((old for old, new in in_order if old != new), None)
