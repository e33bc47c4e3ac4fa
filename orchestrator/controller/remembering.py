"""Versions that add pairs to the translation memory, and train nothing."""

import tempfile
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from orchestrator.languages import Direction
from orchestrator.memory.index import Entry, distinct, read_entries, write_entries
from orchestrator.memory.reading import ReviewedText
from orchestrator.store.models import StoredModel
from orchestrator.store.records import (
    NEWEST_FORMAT,
    REMEMBER,
    Assessment,
    MemoryFile,
    Settings,
    Version,
)


def remember(model: StoredModel, start: int, direction: Direction, text: ReviewedText) -> Version:
    """Store a version that is `start` with more pairs. The caller holds the model's lock.

    Its file takes in earlier ones from `remember` that are no larger. So a thousand corrections
    make about ten files to search, and each pair is copied about as many times.
    """
    number, files = model.next_number(), list(model.memory(start))
    entries = list(text.entries(number))
    for file in [file for file in files if file.direction == direction and not file.episode][::-1]:
        if file.pairs > len(entries):
            break
        entries[:0] = read_entries(model.memory_path(file))
        files.remove(file)
    entries = distinct(entries)
    settings: Settings = {"direction": str(direction), "pairs": len(text.units), "added_to": start}
    return _add(model, number, start, files, {direction: entries}, settings)


def carry_over(model: StoredModel, files: Sequence[MemoryFile], start: int) -> Version:
    """Store a version that is `start` with copies of `files` as its pairs from `remember`.

    It then needs none of the versions that hold those files. The caller holds the model's lock.
    """
    pairs: dict[Direction, list[Entry]] = {}
    for file in files:
        pairs.setdefault(file.direction, []).extend(read_entries(model.memory_path(file)))
    pairs = {direction: distinct(entries) for direction, entries in pairs.items()}
    of_episodes = [file for file in model.memory(start) if file.episode]
    settings: Settings = {"pairs": sum(map(len, pairs.values())), "added_to": start}
    return _add(model, model.next_number(), start, of_episodes, pairs, settings)


def _add(
    model: StoredModel,
    number: int,
    start: int,
    kept: Sequence[MemoryFile],
    pairs: Mapping[Direction, Sequence[Entry]],
    settings: Settings,
) -> Version:
    new = [MemoryFile(direction=one, version=number, pairs=len(pairs[one])) for one in pairs]
    version = Version(
        format=NEWEST_FORMAT,
        version=number,
        parent=model.ancestry(start)[-1].version,
        built_on=[],
        created=datetime.now(UTC),
        episode=REMEMBER,
        method=REMEMBER,
        recipe="",
        sources={},
        trained=[],
        settings=settings,
        pruned_percent=0,
        curves={},
        trials=[],
        assessment=Assessment(scores={"valid": {}, "test": {}}, forgetting={}, samples=[]),
        memory=[*kept, *new],
    )
    with tempfile.TemporaryDirectory(prefix="lingraft-memory-") as folder:
        for file in new:
            write_entries(pairs[file.direction], Path(folder, file.name))
        return model.add(version, [Path(folder, file.name) for file in new])
