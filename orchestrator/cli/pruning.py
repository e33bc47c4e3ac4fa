"""`lingraft pruning`."""

import io
import json
from pathlib import Path

from orchestrator.cli.console import watching
from orchestrator.cli.status import print_table
from orchestrator.comparison.pruning import PERCENTS, pruning_curves, pruning_plot
from orchestrator.errors import InputError
from orchestrator.store.files import write_atomically
from orchestrator.store.models import StoredModel


def show_pruning(model: StoredModel, number: int, plot: Path | None, as_json: bool) -> None:
    if plot and plot.suffix.lower() != ".png":
        raise InputError(f"the plot is a PNG file, so name it {plot.stem or 'pruning'}.png")
    with watching() as watch:
        curves = pruning_curves(model, number, watch)
    if as_json:
        print(json.dumps({name: curve.model_dump() for name, curve in curves.items()}, indent=2))
    else:
        print_table(
            "The base's BLEU on valid, with this share of each matrix set to zero, smallest first",
            ["direction", "sentences", *(f"{percent}%" for percent in PERCENTS)],
            (
                [direction, str(curve.sentences), *(f"{b:.1f}" for b in curve.bleu.values())]
                for direction, curve in curves.items()
            ),
        )
    if plot:
        pruning_plot(curves).savefig(picture := io.BytesIO(), format="png", dpi=120)
        write_atomically(plot, picture.getvalue())
