"""The `serve` command."""

import time

from orchestrator.cli.console import out, warn_if_refused
from orchestrator.serving.deployment import route_of, serving
from orchestrator.serving.options import Options
from orchestrator.store.models import StoredModel


def serve(models: list[tuple[StoredModel, int | None]], options: Options) -> None:
    """Serve each model's version, or else its production version, until Ctrl-C."""
    with serving(models, options) as url:
        for model, number in models:
            address = url + route_of(model) if len(models) > 1 else url
            label = model.label(model.resolve(number))
            warn_if_refused(model, number)
            out.print(f"Serving {label} at {address}; Ctrl-C stops it.")
        try:
            while True:
                time.sleep(1)
        except KeyboardInterrupt:
            out.print("Stopping.")
