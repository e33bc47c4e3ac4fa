"""How long work tells whoever is watching how far it has come."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Progress:
    """The state of one task. `total` is None while its length is unknown."""

    task: str
    done: int = 0
    total: int | None = None
    note: str = ""
    finished: bool = False
    measures: Mapping[str, float] = field(default_factory=dict)  # of the latest validation


Watcher = Callable[[Progress], None]


def unwatched(progress: Progress) -> None:
    """The watcher to pass when nobody is looking."""
