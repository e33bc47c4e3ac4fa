"""Terms that a model is shown inside its source, for it to inflect (Bergmanis and Pinnis 2021).

The source words and their translation stand between three control characters. No user's sentence
brings one to the model, since the text layer protects them. The translation and the marks are
spelled in the target's pieces, so that the model copies rows that it also writes.
"""

import re

from orchestrator.languages import Direction
from orchestrator.vocabulary.vocabulary import Vocabulary

_MARKS = "\x01\x02\x03"
_SHOWN = re.compile("\x01([^\x01-\x03]*)\x02([^\x01-\x03]*)\x03")


def shown(source_words: str, translation: str) -> str:
    """What takes the place of a term in a sentence."""
    return f"\x01{source_words}\x02{translation}\x03"


def can_show_terms(vocabulary: Vocabulary, direction: Direction) -> bool:
    """Whether Lingraft made the target's pieces, and the encoder has rows for them."""
    writer, framing = vocabulary.target_tokenizer(direction.target), vocabulary.framing
    return writer.is_lingrafts and not (framing.split or framing.own_tables)


def encode_source(vocabulary: Vocabulary, direction: Direction, text: str) -> list[int]:
    """A sentence's ids. Its own words have the same with shown terms as without."""
    reader = vocabulary.source_tokenizer(direction.source)
    if not (vocabulary.reads_terms(direction) and _SHOWN.search(text)):
        return reader.encode(text)
    writer = vocabulary.target_tokenizer(direction.target)
    opening, middle, closing = (writer.pieces[f"<0x{ord(mark):02X}>"] for mark in _MARKS)
    sentence, insertions, done = "", [], 0
    for term in _SHOWN.finditer(text):
        sentence += text[done : term.start()]
        insertions.append((sentence, [opening]))
        sentence += term[1]
        insertions.append((sentence, [middle, *writer.encode(term[2]), closing]))
        done = term.end()
    ids = reader.encode(sentence + text[done:])
    places = [_shared_length(ids, reader.encode(before)) for before, _ in insertions]
    for place, (_, rows) in reversed(list(zip(places, insertions, strict=True))):
        ids[place:place] = rows
    return ids


def _shared_length(ids: list[int], start: list[int]) -> int:
    """How many of `ids` lie within `start`, whose last word may be split in another way."""
    differing = (n for n, (a, b) in enumerate(zip(ids, start, strict=False)) if a != b)
    return next(differing, min(len(ids), len(start)))
