"""The commands that move production and look after the store."""

from typing import Annotated

import typer

from orchestrator.cli.commands.options import (
    StoreOption,
)
from orchestrator.errors import InputError
from orchestrator.store.models import Store

app = typer.Typer()


@app.command()
def promote(
    model: Annotated[str, typer.Argument(metavar="MODEL@N")],
    force: Annotated[
        bool, typer.Option("--force", help="Overrule the gate. Later runs build on the version.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Put a version into production. Running deployments move to it."""
    from orchestrator.cli import production

    production.promote(*Store.at(store).find(model), force)


@app.command()
def rollback(
    model: Annotated[str, typer.Argument(metavar="MODEL")],
    force: Annotated[
        bool, typer.Option("--force", help="Do not skip versions that the gate refuses.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Undo the latest promotion. Running deployments move back."""
    from orchestrator.cli import production

    stored, number = Store.at(store).find(model)
    if number is not None:
        raise InputError(f"rollback takes a name alone; to choose, use: lingraft promote {model}")
    production.roll_back(stored, force)


@app.command()
def gc(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="Default: all.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also finished versions' probes and cached translations.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    store: StoreOption = None,
) -> None:
    """Remove checkpoints and trials that no version needs. Every version stays."""
    from orchestrator.cli.gc import collect

    collect(Store.at(store), model, everything, dry_run)
