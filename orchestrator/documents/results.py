"""What became of a file that was given to translate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # so that `import orchestrator` stays quick
    from orchestrator.documents.rendering import PlacedWarning, Segment

Status = Literal[
    "translated",  # the output was written
    "unchanged",  # the output was up to date
    "kept",  # the output is a person's, and was left alone
    "skipped",  # the file is not for translation
    "failed",
]


@dataclass(frozen=True)
class TranslatedFile:
    """One file in one language. A file that is `skipped`, or is not there, has no `target`."""

    source: Path
    status: Status
    target: str | None = None
    output: Path | None = None
    reason: str = ""  # why it was kept or skipped, or how it failed
    warnings: "Sequence[PlacedWarning]" = ()  # about its translations, by their place in `source`
    outdated: Sequence[str] = ()  # a message for each edit whose source has changed since
    segments: "Sequence[Segment]" = field(default=(), repr=False)
