"""Dividing a translated sentence into parts of given relative lengths."""

import itertools
import re
from collections.abc import Sequence

from orchestrator.documents.inline import Piece, code_pairs, merged

_CODE = "\0"  # stands for a code, which has one place in the text
_HAN_OR_KANA = "\u3040-\u30fa\u3400-\u9fff"
# A part does not begin with French's spaced punctuation, nor with what looks like a speaker's dash.
_SPACE = r"(?<! ) ++(?![?!:;»%–—-])"
_BETWEEN_CHARACTERS = rf"(?<=[{_HAN_OR_KANA}，、])(?=[{_HAN_OR_KANA}])"
_MIN_UNSPACED_PART = 6  # characters
_CLAUSE_BONUS = 8  # how many characters a cut may stray in order to follow a comma


def divided(pieces: Sequence[Piece], weights: Sequence[int]) -> list[list[Piece]]:
    """One part for each weight, or fewer if the words are too few. Each part closes its tags."""
    text = "".join(piece if isinstance(piece, str) else _CODE for piece in pieces)
    atoms = [atom for piece in pieces for atom in (piece if isinstance(piece, str) else [piece])]
    closes = code_pairs(atoms)
    edges = [0, *itertools.chain(*_cuts(text, weights)), len(text)]
    parts = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        reopened = [atoms[place] for place in sorted(closes) if place < start <= closes[place]]
        closed = [atoms[close] for place, close in closes.items() if place < end <= close]
        parts.append(merged([*reopened, *atoms[start:end], *closed]))
    return parts


def _cuts(text: str, weights: Sequence[int]) -> list[tuple[int, int]]:
    """The gaps between the parts."""
    is_long = len(text) >= _MIN_UNSPACED_PART * len(weights)
    worded = [place for place, character in enumerate(text) if character.isalnum()] or [0]
    found = re.finditer(rf"{_SPACE}|{_BETWEEN_CHARACTERS}" if is_long else _SPACE, text)
    gaps = [gap.span() for gap in found if worded[0] < gap.start() <= worded[-1]]
    if len(gaps) < len(weights):
        return gaps
    cuts, first, total = [], 0, sum(weights)
    for done, weight in enumerate(itertools.accumulate(weights[:-1]), start=1):
        ideal = (len(text) + 1) * weight / total - 1
        # The parts still to come need a gap each. A few hundred cover any one subtitle.
        allowed = range(first, len(gaps) - (len(weights) - 1 - done))[:500]
        costs = {index: _cost(text, gaps[index][0], ideal) for index in allowed}
        best = min(costs, key=costs.__getitem__)
        cuts.append(gaps[best])
        first = best + 1
    return cuts


def _cost(text: str, place: int, ideal: float) -> float:
    follows_clause = text[place - 1] in ",;:.?!،，、"
    return abs(place - ideal) - (_CLAUSE_BONUS if follows_clause else 0)
