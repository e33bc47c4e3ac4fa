"""Versions that add pairs to the translation memory, and train nothing."""

import tempfile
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
    files.append(MemoryFile(direction=direction, version=number, pairs=len(entries)))
    settings: Settings = {"direction": str(direction), "pairs": len(text.units)}
    with tempfile.TemporaryDirectory(prefix="lingraft-memory-") as folder:
        write_entries(entries, path := Path(folder, files[-1].name))
        return model.add(_version(model, start, number, files, settings), [path])


def carry_over(model: StoredModel, files: list[MemoryFile], start: int) -> Version:
    """Store a version that is `start` with copies of `files` as its pairs from `remember`.

    It then needs none of the versions that hold those files. The caller holds the model's lock.
    """
    pairs: dict[Direction, list[Entry]] = {}
    for file in files:
        pairs.setdefault(file.direction, []).extend(read_entries(model.memory_path(file)))
    number, paths = model.next_number(), []
    memory = [file for file in model.memory(start) if file.episode]
    with tempfile.TemporaryDirectory(prefix="lingraft-memory-") as folder:
        for direction, found in pairs.items():
            entries = distinct(found)
            memory.append(MemoryFile(direction=direction, version=number, pairs=len(entries)))
            paths.append(Path(folder, memory[-1].name))
            write_entries(entries, paths[-1])
        return model.add(_version(model, start, number, memory, {}), paths)


def with_corrections(model: StoredModel, number: int) -> int:
    """The version to promote for `number`: itself, or a new one with the pairs that it missed."""
    if not (remembered := missed_corrections(model, number)):
        return number
    files = [file for file in model.memory(number) if file.episode] + remembered
    with model.claim():
        return model.add(_version(model, number, model.next_number(), files, {}), []).version


def missed_corrections(model: StoredModel, number: int) -> list[MemoryFile]:
    """Production's files from `remember`, if they got pairs while this version waited.

    Older weights than production's have missed nothing: they are promoted as they were.
    """
    version, production = model.manifest(number), model.production()
    is_newer = (
        version.has_overlay and production and number > model.ancestry(production)[-1].version
    )
    if not (is_newer and forgotten_pairs(model, number)):
        return []
    from orchestrator.overlays.lineage import Lineage  # imports torch

    lineage = Lineage.open(model.overlay_folders(number))
    usable = [file for file in model.remembered(production) if lineage.covers(file.direction)]
    return usable if forgotten_pairs(model, number, usable) else []


def forgotten_pairs(model: StoredModel, number: int, only: list[MemoryFile] | None = None) -> int:
    """How many of production's pairs from `remember`, or of `only` some files, a version lacks."""
    serving = model.remembered(model.production()) if only is None else only
    kept = model.remembered(number)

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
