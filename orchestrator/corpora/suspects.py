"""The pairs that look like noise, each with the place where a person can mend it."""

import itertools
import reprlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.corpora.cleaning import PairVerdict
from orchestrator.corpora.readers import Wanted
from orchestrator.corpora.selection import CorpusPart

_NAMED = 5  # in a warning
_REASONS = {
    "misaligned": "are left out, since their sides do not translate each other",
    "wrong_language": "are left out, since a side is in another language",
    "doubtful": "are trained on, but their sides may not translate each other",
}
_SHORT = reprlib.Repr()
_SHORT.maxstring = 70


class Suspect(NamedTuple):
    reason: str  # a key of `_REASONS`
    file: Path
    line: int | None  # None in a format that has no lines, or does not tell them
    first: str
    second: str

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else str(self.file)
        return f"{place}: {_SHORT.repr(self.first)} and {_SHORT.repr(self.second)}"


def locate(
    verdicts: Mapping[int, PairVerdict], parts: Sequence[CorpusPart], wanted: Wanted
) -> Iterator[Suspect]:
    """`verdicts` are by a pair's number among those of all `parts`. A kept one is doubtful."""
    units = ((part, unit) for part in parts for unit in part.units(wanted) if not unit.is_variant)
    for index, (part, unit) in enumerate(itertools.islice(units, max(verdicts, default=-1) + 1)):
        if (verdict := verdicts.get(index)) is not None:
            reason = "doubtful" if verdict == PairVerdict.KEPT else verdict.name.lower()
            yield Suspect(reason, part.files[-1], unit.line or None, *unit.pair)


def suspect_warnings(suspects: Sequence[Suspect], path: str, read: int) -> Iterator[str]:
    for reason, count in Counter(suspect.reason for suspect in suspects).items():
        heading = f"{path}: {count:,} of {read:,} pairs {_REASONS[reason]}"
        heading += "" if reason == "doubtful" else "; keep_noise: true in the corpus keeps them"
        heading += ". lingraft check --json lists them all" if count > _NAMED else ""
        named = itertools.islice((s for s in suspects if s.reason == reason), _NAMED)
        yield "\n  ".join([f"{heading}:", *map(str, named)])
