"""What a format gets its translations from, and reports its troubles to."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from orchestrator.errors import InputError
from orchestrator.formats.html import visible_text
from orchestrator.languages import Direction, closest, script_of
from orchestrator.text.confidence import Estimate
from orchestrator.text.layer import Text, TextTranslation
from orchestrator.text.warnings import TextWarning

AUTO = "auto"  # as the source language, while the texts are collected in order to detect it

Place = int | str  # a line number, or words for a format that has no lines
Recall = Callable[[Text], TextTranslation | None]  # what the memory has for a whole text


class Malformed(Exception):
    """The file cannot be translated as it is."""

    def __init__(self, message: str, place: Place = "") -> None:
        super().__init__(message)
        self.place = _spelled(place)


class TooMuchText(InputError):
    """The file holds more text than its reader has agreed to translate."""


class Limits(NamedTuple):
    """The most work that a file may cause. A text counts each time that it occurs."""

    characters: float = math.inf  # to translate
    written_characters: float = (
        math.inf
    )  # of the translations, which a glossary can make far longer
    checkpoint: Callable[[], None] = lambda: None  # is called often, and raises to stop the work

    def check(self, characters: int = 0, written_characters: int = 0) -> None:
        self.checkpoint()
        if characters > self.characters:
            raise TooMuchText(f"send at most {self.characters} characters of text in a file")
        if written_characters > self.written_characters:
            raise TooMuchText(
                f"the translation would have over {self.written_characters:,} characters; "
                "split the file"
            )


NO_LIMITS = Limits()


class Lost(Exception):
    """A translation lacks the span given, and would break the file or the program that reads it."""


class _Unsure(Exception):
    """A translation is under the least confidence that the user accepts."""


class Segment(NamedTuple):
    """A translated text, and how far it can be trusted."""

    place: str
    source: str
    translation: str
    estimate: Estimate
    warnings: Sequence[TextWarning]
    is_used: bool = True  # false if it was too unsure, and its entry is left untranslated


class PlacedWarning(NamedTuple):
    """A warning, and where in the input its text is."""

    place: str
    warning: TextWarning
    untranslated: bool = False

    def __str__(self) -> str:
        return f"{self.place}: {self.warning}{'; left untranslated' if self.untranslated else ''}"


class Rendering:
    """One pass over a file. A text that is not in `translations` stands for itself."""

    def __init__(
        self,
        direction: Direction,
        translations: Mapping[Text, TextTranslation],
        limits: Limits = NO_LIMITS,
        recall: Recall = lambda text: None,
        min_confidence: float = 0,
    ) -> None:
        self.direction = direction
        self.texts: dict[Text, None] = {}
        self.findings: dict[PlacedWarning, None] = {}
        self.segments: list[Segment] = []
        self._translations, self._recall = translations, recall
        self._min_confidence = min_confidence
        self._place, self._first_segment = "", 0  # of the current block
        self._limits, self._characters, self._written_characters = limits, 0, 0

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Translate one entry or paragraph in this block. `Lost` ends the block with a warning."""
        self._limits.checkpoint()
        outer, self._place = self._place, _spelled(place)
        self._first_segment = len(self.segments)
        try:
            yield
        except _Unsure:
            first = self._first_segment
            self.segments[first:] = (s._replace(is_used=False) for s in self.segments[first:])
        except Lost as lost:
            finding = PlacedWarning(self._place, TextWarning("placeholder", str(lost)))
            self.findings.pop(finding, None)
            self.findings[finding._replace(untranslated=True)] = None
            del self.segments[self._first_segment :]
        finally:
            self._place = outer

    @property
    def estimate(self) -> Estimate | None:
        """That of the least sure text in the current block."""
        estimates = [segment.estimate for segment in self.segments[self._first_segment :]]
        return min(estimates, key=lambda e: (e.origin == "memory", e.confidence), default=None)

    def recall(
        self, content: str, context: str = "", fits: Callable[[str], bool] = bool
    ) -> str | None:
        """The translators' own version of a whole message, if the memory has one that `fits`."""
        known = self._recall(Text(content, context=context))
        if not (known and fits(known.candidates[0])):
            return None
        self._count("", known)
        self._note(content, known)
        return known.candidates[0]

    def translate(
        self,
        content: str,
        format: Literal["text", "html"] = "text",
        reveal: Callable[[str], str] = str,
    ) -> str:
        """Translate a text. White space at its ends stays, and so does a text with no letter.

        `reveal` turns the span of a warning back into what the file has.
        """
        if not any(map(str.isalpha, content)):
            return content
        text = Text(content.strip(), format)
        translation = self._translations.get(text)
        self._count(text.content, translation)
        self.texts[text] = None
        if translation is None:
            return content
        warnings = [warning._replace(span=reveal(warning.span)) for warning in translation.warnings]
        for warning in warnings:
            self.warn(warning)
        self._note(
            text.content,
            translation._replace(warnings=warnings),
            visible_text if format == "html" else str,
        )
        return content.replace(text.content, translation.candidates[0].strip() or text.content, 1)

    def _count(self, source: str, translation: TextTranslation | None) -> None:
        self._characters += len(source)
        self._written_characters += len(translation.candidates[0]) if translation else 0
        self._limits.check(self._characters, self._written_characters)

    def _note(
        self, source: str, translation: TextTranslation, shown: Callable[[str], str] = str
    ) -> None:
        if estimate := translation.estimate:
            source, target = shown(source).strip(), shown(translation.candidates[0]).strip()
            self.segments.append(
                Segment(self._place, source, target, estimate, translation.warnings)
            )
            if estimate.confidence < self._min_confidence:
                raise _Unsure

    def warn(self, warning: TextWarning) -> None:
        place = "as a whole" if warning.kind == "route" else self._place
        self.findings[PlacedWarning(place, warning)] = None

    def is_target(self, declared: str) -> bool:
        code, target = _without_charset(declared), self.direction.target
        return _means(declared, target) and script_of(code) == script_of(target)

    def may_be_source(self, declared: str) -> bool:
        return self.direction.source == AUTO or _means(declared, self.direction.source)


def _means(declared: str, code: str) -> bool:
    """Whether a file's name for a language, such as `pt_BR` or `sr@latin`, is `code`."""
    return closest(code, [_without_charset(declared)]) is not None


def _without_charset(locale: str) -> str:
    """`sr_RS@latin` for `sr_RS.UTF-8@latin`."""
    return re.sub(r"\.[^@]*", "", locale)


def _spelled(place: Place) -> str:
    return f"line {place}" if isinstance(place, int) else place
