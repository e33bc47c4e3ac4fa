"""The `gc` command."""

from contextlib import nullcontext

from rich.filesize import decimal

from orchestrator.cli.console import out
from orchestrator.errors import InputError
from orchestrator.store.garbage import garbage
from orchestrator.store.models import Store


def collect(store: Store, name: str | None, everything: bool, dry_run: bool) -> None:
    models = [model for model in store.models() if name in (None, model.name)]
    if not models:
        raise InputError(f"the store {store.root} has no model {name or 'at all'}")
    for model in models:
        total = 0
        with nullcontext() if dry_run else model.claim():
            for place in garbage(model, everything):
                total += (size := place.size())
                if size:
                    out.print(f"{decimal(size):>10}  {place}")
                if not dry_run:
                    place.remove()
        out.print(f"{model.name}: {decimal(total)} {'would be' if dry_run else 'were'} removed")
