"""Versions that add pairs to the translation memory, and train nothing."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

from orchestrator.languages import Direction
from orchestrator.memory.index import distinct, read_entries, write_entries
from orchestrator.memory.reading import ReviewedText
from orchestrator.store.models import StoredModel
from orchestrator.store.records import NEWEST_FORMAT, REMEMBER, Assessment, MemoryFile, Version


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
        settings={"direction": str(direction), "pairs": len(text.units), "added_to": start},
        pruned_percent=0,
        curves={},
        trials=[],
        assessment=Assessment(scores={"valid": {}, "test": {}}, forgetting={}, samples=[]),
        memory=files,
    )
    with tempfile.TemporaryDirectory(prefix="lingraft-memory-") as folder:
        write_entries(entries, path := Path(folder, files[-1].name))
        return model.add(version, [path])
