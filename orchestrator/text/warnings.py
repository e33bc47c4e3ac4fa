"""What a translation could not keep, or what looks wrong with it."""

from typing import Literal, NamedTuple

SpanKind = Literal["character", "placeholder", "address", "code", "pattern", "term", "number"]
Kind = (
    SpanKind
    | Literal["forced", "changed", "added"]
    | Literal["unknown", "stray", "untranslated", "looping", "empty", "short", "cut", "route"]
    | Literal["long", "divided", "link"]  # only in files
)

_MEANINGS: dict[Kind, str] = {
    "character": "characters that the model cannot read were lost or misplaced",
    "placeholder": "a placeholder was lost or misplaced",
    "address": "an address was lost or misplaced",
    "code": "code was lost or misplaced",
    "pattern": "protected text was lost or misplaced",
    "term": "a glossary term was left out or misplaced",
    "number": "a number was changed or misplaced",
    "forced": "a glossary term was put in as listed, and may not fit the grammar",
    "changed": "a number, unit, date or time may have changed its meaning",
    "added": "the model wrote a number that the source does not have",
    "unknown": "the model has no token for a character of this word",
    "stray": "the model wrote a stand-in that stands for nothing",
    "untranslated": "text was kept in the source's language",
    "looping": "the translation repeats itself",
    "empty": "the translation is empty",
    "short": "the translation is far shorter than its source",
    "cut": "the translation was cut off at its length limit",
    "route": "this direction was never trained or scored",
    "long": "the translation is longer than the file allows",
    "divided": "no sentence ends in many subtitles, so they were translated in parts, cut before",
    "link": "this link names a heading of another file, and breaks if that is translated",
}


class TextWarning(NamedTuple):
    """A fault of a translation. `span` is a part of the source, or for some kinds of the output."""

    kind: Kind
    span: str

    def __str__(self) -> str:
        return f"{_MEANINGS[self.kind]}: {self.span!r}"
