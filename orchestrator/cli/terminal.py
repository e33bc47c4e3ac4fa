"""How the commands show an operation's progress and results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.cli.console import err, out
from orchestrator.errors import LingraftError
from orchestrator.languages import Direction
from orchestrator.operations.reporter import Reporter
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

if TYPE_CHECKING:
    from orchestrator.operations.survey import Survey


class Terminal(Reporter):
    """Each table's module is imported when it is wanted, so that every command starts quickly."""

    def __init__(self) -> None:
        super().__init__(err)

    def say(self, text: str) -> None:
        out.print(text)

    def warn(self, text: str) -> None:
        err.print(f"warning: {text}")

    def show_left(self, split: str, left: Mapping[Path, str]) -> None:
        from orchestrator.cli.check import print_left

        print(f"Of the paths given as {split}:")
        print_left(left)

    def show_survey(self, survey: "Survey") -> None:
        from orchestrator.cli.check import print_survey

        print_survey(survey, "Sentence pairs")

    def show_versions(
        self, model: StoredModel, versions: Sequence[Version], made: Sequence[Version]
    ) -> None:
        from orchestrator.cli.status import print_findings, print_status, print_trials

        for version in made:
            if len(version.trials) > 1:
                print_trials(version)
        print_status(model, list(versions))
        standings = model.standings(version.version for version in versions)
        for version in versions:
            if standings[version.version].is_accepted:  # a refusal has the findings of the others
                print_findings(model, version)

    def show_added(
        self, model: StoredModel, version: Version, directions: Sequence[Direction]
    ) -> None:
        from orchestrator.cli.added import print_added

        print_added(model, version, directions)


@contextmanager
def resumable() -> Iterator[None]:
    """Around work that Ctrl-C may end at any moment."""
    try:
        yield
    except KeyboardInterrupt:
        raise LingraftError("interrupted; the same command goes on from here") from None
