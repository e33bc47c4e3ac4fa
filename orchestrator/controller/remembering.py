"""Versions that add pairs to the translation memory, and train nothing."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

from orchestrator.languages import Direction
from orchestrator.memory.index import distinct, read_entries, write_entries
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
    files.append(MemoryFile(direction=direction, version=number, pairs=len(entries)))
    settings: Settings = {"direction": str(direction), "pairs": len(text.units)}
    with tempfile.TemporaryDirectory(prefix="lingraft-memory-") as folder:
        write_entries(entries, path := Path(folder, files[-1].name))
        return model.add(_version(model, start, number, files, settings), [path])


def with_corrections(model: StoredModel, number: int) -> int:
    """The version to promote for `number`, which may have waited while pairs were remembered.

    Then that is a new version with both. Older weights than production's are taken as they were.
    """
    version, production = model.manifest(number), model.production()
    is_newer = (
        version.has_overlay and production and number > model.ancestry(production)[-1].version
    )
    if not (is_newer and forgotten_pairs(model, number)):
        return number
    files = [file for file in version.memory if file.episode] + model.remembered(production)
    with model.claim():
        return model.add(_version(model, number, model.next_number(), files, {}), []).version


def forgotten_pairs(model: StoredModel, number: int) -> int:
    """How many of the pairs that production has from `remember` a version lacks."""
    serving, kept = model.remembered(model.production()), model.remembered(number)

    def pairs(files: list[MemoryFile], others: list[MemoryFile]) -> set[object]:
        return {
            (file.direction, entry._replace(since=0))
            for file in files
            if file not in others
            for entry in read_entries(model.memory_path(file))
        }

    lacking = pairs(serving, kept)
    return len(lacking - pairs(kept, serving)) if lacking else 0


def _version(
    model: StoredModel, start: int, number: int, files: list[MemoryFile], settings: Settings
) -> Version:
    return Version(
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
        settings=settings | {"added_to": start},
        pruned_percent=0,
        curves={},
        trials=[],
        assessment=Assessment(scores={"valid": {}, "test": {}}, forgetting={}, samples=[]),
        memory=files,
    )
