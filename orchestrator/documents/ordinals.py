"""Raised ordinal endings, as in 3ʳᵈ, which belong to the number and to its language."""

import re
from collections.abc import Sequence

from orchestrator.documents.inline import Code, Piece

# English, French, Spanish, Italian, Portuguese and Dutch.
_ENDING = re.compile(r"st|nd|rd|th|(?:er|re|ère|e|è|ème|eme|nde|de|ste|o|a|º|ª)s?", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(?<![\w.,])\d{1,4}\.?\Z")


def is_ordinal_ending(before: str, raised: str) -> bool:
    """Whether the text `raised` makes an ordinal of a number at the end of `before`."""
    return bool(_ENDING.fullmatch(raised.rstrip()) and _LAST_NUMBER.search(before[-8:]))


def with_plain_ordinals(pieces: Sequence[Piece]) -> list[Piece]:
    """The pieces without the `<sup>` tags around ordinal endings."""
    plain: list[Piece] = []
    for piece in pieces:
        plain.append(piece)
        match plain[-4:]:
            case [str(before), Code("open", _, "sup"), str(raised), Code("close", _, "sup")]:
                if is_ordinal_ending(before, raised):
                    plain[-4:] = [before + raised]
    return plain
