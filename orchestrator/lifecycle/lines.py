"""Takes users' sentences out of the documents that a version keeps."""

import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from orchestrator.store.records import Record, Sample

R = TypeVar("R", bound=Record)

# Gets the texts of one line, such as a source and its reference.
Unwanted = Callable[[Iterable[str | None]], bool]


def without_samples(record: R, is_unwanted: Unwanted) -> R:
    """A manifest, a verdict or a retest without the unwanted samples, wherever it has them."""

    def stays(item: Any) -> bool:
        if not isinstance(item, Sample):
            return True
        return not is_unwanted([item.source, item.reference, item.output, item.before])

    def filtered(value: Any) -> Any:
        if isinstance(value, Record):
            return value.changed(**{key: filtered(item) for key, item in value})
        if isinstance(value, dict):
            return {key: filtered(item) for key, item in value.items()}
        return list(map(filtered, filter(stays, value))) if isinstance(value, list) else value

    cleaned: R = filtered(record)
    return cleaned


def without_pairs(held_out: bytes, is_unwanted: Unwanted) -> tuple[bytes, int]:
    """The content of a `HELD_OUT_FILE` without the unwanted pairs, and their number."""
    stored, count = json.loads(held_out), 0
    for entry in stored["sets"]:
        kept = [pair for pair in entry["text"] if not is_unwanted(pair)]
        count += len(entry["text"]) - len(kept)
        entry["text"] = kept
    stored["sets"] = [entry for entry in stored["sets"] if entry["text"]]
    return json.dumps(stored, ensure_ascii=False, separators=(",", ":")).encode(), count
