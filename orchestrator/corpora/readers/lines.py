"""A file for each language, in which line N of one translates line N of the other."""

import itertools
import math
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from orchestrator.corpora.readers.files import text_lines
from orchestrator.corpora.readers.unreviewed import recorded_mark, unless_error, unless_marked
from orchestrator.errors import InputError
from orchestrator.formats.lines import normalize
from orchestrator.languages import Pair

_GIVE_UP = 10  # the lead in votes at which a blank line is taken for a missing translation
_MAX_SHIFT = 100  # lines
_NUMBER = re.compile("[0-9]+")


def read_aligned(first: Path, second: Path) -> Iterator[Pair]:
    paths, shift = (first, second), None
    first_mark, second_mark = map(recorded_mark, paths)
    lines = itertools.zip_longest(text_lines(first), text_lines(second))
    for number, (left, right) in enumerate(lines, start=1):
        if left is None or right is None:
            if normalize(left or right or ""):  # blank lines at the end misalign nothing
                counts = [sum(1 for _ in text_lines(path)) for path in paths]
                raise InputError(
                    f"{first} has {counts[0]} lines but {second} has {counts[1]}; "
                    "line N of one must translate line N of the other"
                )
            continue
        pair = left.strip(), right.strip()
        if not shift and any(pair) and not all(pair):
            shift = _Shift(number, blank_side=pair.index(""))
        if shift and not shift.goes_on_with(pair):
            if shift.is_proven:
                raise InputError(
                    f"{paths[shift.blank_side]}, line {shift.start} and "
                    f"{paths[1 - shift.blank_side]}, line {number} are blank, and the lines "
                    "between them are paired with the wrong translations; delete the blank lines"
                )
            shift = None
        left, right = unless_error(left), unless_error(right)
        yield unless_marked(left, first_mark), unless_marked(right, second_mark)


class _Shift:
    """The suspicion that a blank line in one file has pushed the lines after it down.

    It may as well be a missing translation. So each later line votes on which fits it better:
    the line beside it, or the one that would be beside it without the blank lines.
    """

    def __init__(self, start: int, blank_side: int) -> None:
        self.start, self.blank_side = start, blank_side
        self._unpaired = deque[str]()
        self._for = self._against = 0
        self._late_length = self._beside_length = 0

    def goes_on_with(self, pair: Pair) -> bool:
        """Count a pair's vote. False once the files are level again or the suspicion is refuted."""
        late, beside = pair[self.blank_side], pair[1 - self.blank_side]
        self._late_length += len(late)
        self._beside_length += len(beside)
        if beside:
            self._unpaired.append(beside)
        if late:
            earlier = self._unpaired.popleft()
            if beside:
                gain = self._misfit(late, beside) - self._misfit(late, earlier)
                self._for += gain > 0
                self._against += gain < 0
        return 0 < len(self._unpaired) <= _MAX_SHIFT and self._against - self._for < _GIVE_UP

    @property
    def is_proven(self) -> bool:
        """Whether the votes pass a sign test at three standard deviations, which takes ten."""
        lead, votes = self._for - self._against, self._for + self._against
        return not self._unpaired and lead > 3 * math.sqrt(votes)

    def _misfit(self, late: str, other: str) -> float:
        """How unlike a translation `other` is, by its numbers and the ratio of the lengths."""
        other_numbers = set(_NUMBER.findall(late)) != set(_NUMBER.findall(other))
        ratio = len(late) / self._late_length * self._beside_length / len(other)
        return abs(math.log(ratio)) + other_numbers
