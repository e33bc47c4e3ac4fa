"""What a person looks at in a run: sample translations and a picture of the mask."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from orchestrator.families.weights import Masks
from orchestrator.overlays.layout import shares_by_layer
from orchestrator.overlays.patch import load_masks
from orchestrator.store.records import Sample, Version

SAMPLES_FILE = "samples.json"


def samples_table(version: Version) -> bytes:
    rows = [list(sample.model_dump().values()) for sample in version.assessment.samples]
    table = {"columns": list(Sample.model_fields), "data": rows}
    return json.dumps(table, ensure_ascii=False, indent=1).encode()


def write_artifacts(version: Version, folder: Path, into: Path) -> None:
    (into / SAMPLES_FILE).write_bytes(samples_table(version))
    if version.pruned_percent:
        title = (
            f"{version.episode}: % of each matrix taken over ({version.pruned_percent:.1f}% in all)"
        )
        mask_figure(load_masks(folder), title).savefig(into / "mask.png", dpi=120)


def mask_figure(masks: Masks, title: str) -> Figure:
    """A heat map with a row for each layer and a column for each kind of matrix."""
    kinds, layers = shares_by_layer(masks)
    grid = np.array(list(layers.values()), float)

    figure = Figure(figsize=(9, 1.3 + 0.4 * len(layers)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(grid, cmap="Blues", vmin=0, vmax=2 * np.nanmax(grid) or 1, aspect="auto")
    axes.set_xticks(range(len(kinds)), kinds)
    axes.set_yticks(range(len(layers)), list(layers))
    axes.set_title(title)
    for (row, column), share in np.ndenumerate(grid):
        if not np.isnan(share):
            axes.text(column, row, f"{share:.1f}", ha="center", va="center")
    return figure
