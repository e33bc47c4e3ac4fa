"""The `lingraft` command: its own options, and how an error ends it."""

import errno
import os
import signal
import sys
from importlib.metadata import version as installed_version
from typing import Annotated

import typer

from orchestrator.cli.commands import inspecting, managing, teaching, using
from orchestrator.cli.commands.options import StoreOption
from orchestrator.cli.console import err
from orchestrator.errors import LingraftError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

for group in (teaching, using, inspecting, managing):
    app.add_typer(group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lingraft {installed_version('lingraft')}")
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    store: StoreOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Add languages to a translation model, without its old data and without harming it."""
    context.default_map = {str(context.invoked_subcommand): {"store": store}}


def main(arguments: list[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # wind down as for Ctrl-C
    try:
        app(arguments, prog_name="lingraft")
    except (LingraftError, OSError) as error:
        if os.environ.get("LINGRAFT_TRACEBACK"):
            raise
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        remedy = "; free some space and run again, which resumes the work" if is_full else ""
        err.print(f"error: {error}{remedy}")
        sys.exit(getattr(error, "exit_code", 1))
