"""From the files that users have to the entries of a memory."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from orchestrator.corpora.accelerators import without_accelerators
from orchestrator.corpora.arguments import corpus_paths
from orchestrator.corpora.cleaning import with_progress
from orchestrator.corpora.corpus import locations
from orchestrator.corpora.readers import Unit, Wanted, unreviewed_mark
from orchestrator.corpora.readers.unreviewed import unreviewed_warning
from orchestrator.errors import InputError
from orchestrator.memory.index import Entry, Index
from orchestrator.plan.corpora import CorpusSpec
from orchestrator.progress import Watcher, unwatched

MAX_CHARACTERS = 10_000  # on either side

_UNDATED = "~"  # sorts after every date: a table of corrections is newer than a TMX export


@dataclass
class ReviewedText:
    """The reviewed pairs of a corpus's `train`, oldest first, and warnings about the others."""

    units: list[Unit] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def at(
        cls, paths: Sequence[str], languages: tuple[str, str], watch: Watcher = unwatched
    ) -> Self:
        """Read paths as a command takes them. Refuses those that have no pair."""
        found, left = corpus_paths(paths, languages, Path())
        text = cls.of(CorpusSpec(languages=languages, train=found), Path(), watch)
        if not text.units:
            problem = f"no reviewed pair in {' and '.join(languages)}"
            raise InputError("; ".join([f"{', '.join(paths)}: {problem}", *text.warnings]))
        text.warnings += [f"{path} is left out: {why}" for path, why in left.items()]
        return text

    @classmethod
    def of(cls, spec: CorpusSpec, folder: Path, watch: Watcher = unwatched) -> Self:
        location, wanted = locations(spec, folder)["train"], Wanted(spec.languages, spec.columns)
        units = (unit for part in location.selection().parts for unit in part.units(wanted))
        text, marks, too_long, unmatched = cls(), Counter[str](), 0, 0
        awaits_codes = False  # the unit before can be kept only as a variant with its codes
        for unit in with_progress(units, f"reading the {spec.pair} memory", "pairs", watch):
            unmatched += unit.lacks_code - (awaits_codes and unit.is_variant)
            awaits_codes = unit.lacks_code
            if mark := unreviewed_mark(unit.pair):
                marks[mark] += 1
            elif max(map(len, unit.pair)) > MAX_CHARACTERS:
                too_long += 1
            elif all(map(str.strip, unit.pair)) and not unit.lacks_code:
                text.units.append(unit)
                if (
                    spec.strip_accelerators
                    and (plain := without_accelerators(unit.pair)) != unit.pair
                ):
                    text.units.append(unit._replace(first=plain[0], second=plain[1]))
        text.units.sort(key=lambda unit: unit.changed or _UNDATED)
        if marks:
            read = len(text.units) + marks.total() + too_long
            text.warnings.append(f"{location.path}: {unreviewed_warning(marks, read)}")
        if too_long:
            text.warnings.append(
                f"{location.path}: {too_long:,} pairs are left out of the memory, since a side "
                f"has over {MAX_CHARACTERS:,} characters; split them"
            )
        if unmatched:
            text.warnings.append(
                f"{location.path}: {unmatched:,} pairs are left out of the memory, since their "
                "sides have different inline codes; give each target the codes of its source"
            )
        return text

    def index(self) -> Index:
        """These pairs for one call, as newer than any in a version's memory."""
        return Index.of(self.entries(since=sys.maxsize))

    def entries(self, since: int, is_reversed: bool = False) -> Iterator[Entry]:
        for unit in self.units:
            source, target = unit.pair[::-1] if is_reversed else unit.pair
            yield Entry(source, target, unit.context, since, unit.key)


def signature(paths: Sequence[str], languages: tuple[str, str]) -> object:
    """Changes whenever `ReviewedText.at` would read other text."""
    found, _ = corpus_paths(paths, languages, Path())
    files = locations(CorpusSpec(languages=languages, train=found), Path())["train"].files()
    return languages, [(f.resolve(), f.stat().st_size, f.stat().st_mtime_ns) for f in files]
