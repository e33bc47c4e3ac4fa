"""`lingraft compare`."""

from pathlib import Path

from orchestrator.cli.console import err, out, watching
from orchestrator.cli.status import print_table
from orchestrator.cli.terminal import resumable
from orchestrator.cluster.runner import RayRunner
from orchestrator.comparison.bases import BaseComparison
from orchestrator.comparison.methods import MethodComparison
from orchestrator.comparison.plots import plots
from orchestrator.comparison.results import Results
from orchestrator.comparison.tables import tables
from orchestrator.errors import InputError
from orchestrator.store.models import StoredModel


def compare(comparison: MethodComparison | BaseComparison, folder: Path, as_json: bool) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file; --output names a folder")
    with resumable(), watching() as watch, RayRunner(comparison.plan, watch) as runner:
        comparison.check(watch)
        outcome = comparison.run(
            runner, lambda entrant, label: err.print(f"{entrant} is {label}", style="bold")
        )
    files = _write(outcome, folder)
    _record(comparison.model, outcome, files)
    if as_json:
        print(outcome.dump().decode())
        return
    for table in tables(outcome):
        print_table(*table)
    out.print(f"Tables and plots: {folder.resolve()}")


def _write(outcome: Results, folder: Path) -> list[Path]:
    outcome.write(record := folder / "standings.json")
    page = folder / "tables.md"
    page.write_text("\n".join(table.markdown() for table in tables(outcome)), encoding="utf-8")
    pictures = {folder / f"{name}.png": figure for name, figure in plots(outcome).items()}
    for path, figure in pictures.items():
        figure.savefig(path, dpi=120)
    return [record, page, *pictures]


def _record(model: StoredModel, outcome: Results, files: list[Path]) -> None:
    from orchestrator.tracking.comparison import log_comparison

    try:
        log_comparison(model, outcome, files)
    except Exception as error:
        err.print(f"warning: MLflow was not updated; the same command tries again: {error}")
