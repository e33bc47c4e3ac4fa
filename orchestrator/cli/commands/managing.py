"""The commands that move production and look after the store."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.commands.options import ModelName, NoPromoteOption, StoreOption
from orchestrator.cli.terminal import Terminal, resumable
from orchestrator.errors import InputError
from orchestrator.runtime import quick_imports
from orchestrator.store.models import Store

DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")]


class Included(StrEnum):
    VALIDATION = "validation"
    MEMORY = "memory"
    TRAINING = "training"
    SUGGESTIONS = "suggestions"
    ALL = "all"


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
    with quick_imports():  # the work is mostly to import torch and MLflow
        from orchestrator.operations import production

        production.promote(*Store.at(store).find(model), force, Terminal())


@app.command()
def rollback(
    model: Annotated[str, typer.Argument(metavar="MODEL")],
    force: Annotated[
        bool, typer.Option("--force", help="Do not skip versions that the gate refuses.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Undo the latest promotion. Running deployments move back."""
    with quick_imports():
        from orchestrator.operations import production

        production.roll_back(*Store.at(store).find(model), force, Terminal())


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


@app.command()
def pack(
    model: ModelName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file.")],
    include: Annotated[
        list[Included] | None,
        typer.Option(help="Your text that is to go along. Default: none. May be repeated."),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write a version and its plan into one file, for another store."""
    stored, number = Store.at(store).find(model)
    from orchestrator.cli import archives

    archives.pack_model(stored, stored.resolve(number), file, [k.value for k in include or ()])


@app.command()
def unpack(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What lingraft pack wrote.")],
    name: Annotated[str | None, typer.Option(help="Default: the name that it had.")] = None,
    store: StoreOption = None,
) -> None:
    """Check a packed model, and put it into the store."""
    from orchestrator.cli import archives

    archives.unpack_model(file, Store.at(store), name)


@app.command()
def remove(
    model: ModelName,
    language: Annotated[str, typer.Option(help="One that an episode added.")],
    no_promote: NoPromoteOption = False,
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    store: StoreOption = None,
) -> None:
    """Make a version without one of the languages. Trains nothing, and keeps every version."""
    stored, number = Store.at(store).find(model)
    from orchestrator.cli.removals import Consent, remove_language

    with resumable():
        start = stored.resolve(number)
        remove_language(stored, start, language, not no_promote, Consent(yes, dry_run))


@app.command()
def delete(
    model: Annotated[str, typer.Argument(metavar="MODEL@N")],
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    store: StoreOption = None,
) -> None:
    """Delete a version that neither production nor another version needs, in MLflow too."""
    stored, number = Store.at(store).find(model)
    if number is None:
        raise InputError(f"say which version, as in {stored.label(stored.numbers()[-1])}")
    from orchestrator.cli.removals import Consent, delete_version

    delete_version(stored, number, Consent(yes, dry_run))


@app.command()
def erase(
    sentence: Annotated[
        str, typer.Argument(metavar="SENTENCE", help="In quotes, or - for standard input.")
    ],
    dry_run: DryRunOption = False,
    yes: YesOption = False,
    store: StoreOption = None,
) -> None:
    """Erase a sentence from all text in the store, and say which overlays were trained on it."""
    from orchestrator.cli.removals import Consent, erase_sentence

    with resumable():
        erase_sentence(Store.at(store), sentence, Consent(yes, dry_run))
