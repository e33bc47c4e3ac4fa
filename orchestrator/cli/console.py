"""The terminal: results on standard output, progress and problems on standard error."""

from contextlib import AbstractContextManager

from rich.console import Console

from orchestrator.operations.progress_bars import progress_bars
from orchestrator.progress import Watcher
from orchestrator.store.models import StoredModel

# Names and sentences come from users, so nothing printed is read as markup.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def watching() -> AbstractContextManager[Watcher]:
    return progress_bars(err)


def warn_if_refused(model: StoredModel, number: int | None) -> None:
    if warning := model.gate_warning(model.resolve(number)):
        err.print(f"warning: {warning}")
