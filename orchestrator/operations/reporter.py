"""Where an operation says what it is doing."""

import logging
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from orchestrator.languages import Direction
from orchestrator.operations.progress_bars import duration, progress_bars
from orchestrator.progress import Watcher
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

if TYPE_CHECKING:
    from orchestrator.operations.survey import Survey

logger = logging.getLogger("orchestrator")


class Reporter:
    """For Python callers: brief progress on standard error, and warnings to the logger.

    They get the results as values. The command has a subclass that prints them.
    """

    def __init__(self, console: Console | None = None) -> None:
        # A notebook's kernel asks for colours, and rich would then move a cursor that is not there.
        self._console = console or Console(
            markup=False,
            emoji=False,
            highlight=False,
            soft_wrap=True,
            stderr=True,
            force_jupyter=False,
            force_terminal=bool(sys.stderr and sys.stderr.isatty()),
        )

    def watching(self) -> AbstractContextManager[Watcher]:
        return progress_bars(self._console)

    def note(self, text: str, is_news: bool = False) -> None:
        """A line of progress."""
        self._console.print(text, style="bold" if is_news else None)

    def say(self, text: str) -> None:
        """A decision or an outcome."""
        self.note(text)

    def warn(self, text: str) -> None:
        logger.warning("%s", text)

    def show_left(self, split: str, left: Mapping[Path, str]) -> None:
        """The given paths that are not read, each with the reason."""
        path, why = next(iter(left.items()))
        self.note(f"left {len(left):,} of the paths given as {split}, such as {path}: {why}")

    def show_survey(self, survey: "Survey") -> None:
        for row in survey.rows():
            self.note(f"{row.episode}, {row.split}: kept {row.stats.kept:,} of {row.stats.read:,}")
        self.note(f"In all about {duration(sum(cost.seconds for cost in survey.estimates))}.")

    def show_versions(
        self, model: StoredModel, versions: Sequence[Version], made: Sequence[Version]
    ) -> None:
        """A plan's versions as far as a run came, and those of them that it made."""

    def show_added(
        self, model: StoredModel, version: Version, directions: Sequence[Direction]
    ) -> None:
        """The version of the episode that `add` was asked for, and the directions in question."""
