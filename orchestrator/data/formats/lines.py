"""A file for each language, in which line N of one translates line N of the other."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from orchestrator.data.formats.files import Pair, text_lines
from orchestrator.data.text import normalize
from orchestrator.errors import InputError


def read_aligned(first: Path, second: Path) -> Iterator[Pair]:
    for left, right in itertools.zip_longest(text_lines(first), text_lines(second)):
        if left is not None and right is not None:
            yield left, right
        elif normalize(left or right or ""):  # blank lines at the end misalign nothing
            counts = [sum(1 for _ in text_lines(path)) for path in (first, second)]
            raise InputError(
                f"{first} has {counts[0]} lines but {second} has {counts[1]}; "
                "line N of one must translate line N of the other"
            )
