"""The commands that show how good a version is, or whether a machine is fit."""

import os
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.commands.options import (
    JsonOption,
    ModelName,
    SourceOption,
    StoreOption,
    TargetOption,
)
from orchestrator.cli.console import out
from orchestrator.cli.terminal import Terminal
from orchestrator.errors import InputError
from orchestrator.store.files import write_atomically
from orchestrator.store.models import Store

app = typer.Typer()


@app.command()
def status(model: ModelName, as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Show a model's versions and scores, or one version with its limits and trials."""
    from orchestrator.cli.status import status

    status(*Store.at(store).find(model), as_json)


@app.command()
def evaluate(
    models: Annotated[
        list[str],
        typer.Argument(metavar="MODEL...", help="A name or name@3. The first is the baseline."),
    ],
    source: SourceOption,
    target: TargetOption,
    test: Annotated[
        list[str],
        typer.Option(metavar="PATH", help="A file, prefix, folder, glob or zip. May be repeated."),
    ],
    columns: Annotated[
        str | None, typer.Option(metavar="SOURCE,TARGET", help="A table's two columns.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="One more beside BLEU and chrF, such as comet."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="A new folder for the translations."),
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Score versions on parallel text, side by side. Trains nothing and needs no Ray."""
    if files := [name for name in models if "/" in name]:
        raise InputError(f"{files[0]} is not a model; put --test before each path, or quote a glob")
    found = [Store.at(store).find(model) for model in models]
    if output and output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} exists and is not an empty folder; name a new one")
    from orchestrator.cli.evaluate import print_json, print_tables, write_translations
    from orchestrator.operations.evaluating import evaluate

    names = columns.split(",") if columns else None
    measured = evaluate(found, (source, target), test, names, metric or [], Terminal())
    (print_json if as_json else print_tables)(measured)
    if output:
        write_translations(measured, output)


@app.command()
def report(
    model: ModelName,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A file or a folder. Default: NAME-report.html."
        ),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write a model's versions, scores, trials and masks as one HTML page."""
    stored, number = Store.at(store).find(model)
    from orchestrator.report.page import render_report

    versions = stored.parts(number) if number else stored.versions()
    file = Path(output or ".")
    if file.is_dir() or str(output).endswith(os.sep):
        file /= f"{stored.name}-report.html"
    write_atomically(file, render_report(stored, versions).encode())
    out.print(file.resolve())


@app.command()
def analyse(model: ModelName, as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Show zero-shot scores beside pivoting, and how well the languages share one space."""
    stored, number = Store.at(store).find(model)
    from orchestrator.cli import analyse

    analyse.analyse(stored, stored.resolve(number), as_json)


@app.command()
def pruning(
    model: ModelName,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also plot it, as a PNG.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Show how much BLEU the base loses as its smallest weights are set to zero."""
    stored, number = Store.at(store).find(model)
    from orchestrator.cli.pruning import show_pruning

    show_pruning(stored, stored.resolve(number), output, as_json)


@app.command()
def mlflow(
    model: Annotated[str, typer.Argument(metavar="MODEL")], store: StoreOption = None
) -> None:
    """Bring MLflow up to date with the store, and print the link to a model's runs."""
    stored, _ = Store.at(store).find(model)
    from orchestrator.cli.tracking import show_runs

    show_runs(stored)


@app.command()
def doctor(
    plan: Annotated[
        Path | None, typer.Argument(metavar="[PLAN]", help="Also check that this plan fits.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Check this machine or the cluster, the store and MLflow, and say how to mend each fault."""
    from orchestrator.plan.loader import load_plan

    loaded = load_plan(plan) if plan else None
    from orchestrator.cli import doctor

    doctor.doctor(loaded, Store.at(store))
