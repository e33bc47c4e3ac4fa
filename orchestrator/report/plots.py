"""The report's plots, as SVG in data URLs."""

import base64
import io
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from orchestrator.store.records import Point, Trial, Version

_BLUE, _RED = "#1f5fa8", "#c0392b"


def trials_plot(trials: Sequence[Trial]) -> str:
    """The setting that varies most against quality and forgetting. Stopped trials have no BLEU."""
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    quality, forgetting = figure.subplots(1, 2, sharex=True)
    values = {key: sorted({t.settings[key] or 0 for t in trials}) for key in trials[0].settings}
    key = max(values, key=lambda key: (len(values[key]), key == "b"))
    for trial in trials:
        place = values[key].index(trial.settings[key] or 0)
        style, size = ("*", 13) if trial.outcome == "chosen" else ("o", 6)
        if trial.bleu is None:
            at_bottom = quality.get_xaxis_transform()
            quality.text(
                place,
                0.04,
                trial.outcome,
                transform=at_bottom,
                ha="center",
                rotation=90,
                color="grey",
            )
        else:
            quality.plot(place, trial.bleu, style, color=_BLUE, markersize=size)
        if trial.forgetting is not None:
            forgetting.plot(place, trial.forgetting, style, color=_RED, markersize=size)
    labels = [str(value).removesuffix(".0") for value in values[key]]
    quality.set_xticks(range(len(labels)), labels)
    quality.set_xlim(-0.5, len(labels) - 0.5)
    _finish(quality, key, "new directions: BLEU")
    _finish(forgetting, key, "worst old direction: BLEU lost")
    return _data_url(figure)


def curves_plot(version: Version) -> str:
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    axes = figure.subplots()
    curves: dict[str, list[Point]] = dict(version.curves)
    if version.trials:
        del curves["train"]  # the chosen trial's
        curves |= {trial.label: trial.curve for trial in version.trials if trial.curve}
    for label, curve in curves.items():
        axes.plot([p.step for p in curve], [p.valid_loss for p in curve], ".-", label=label)
    if len(curves) <= 10:
        axes.legend(frameon=False)
    _finish(axes, "step", "validation loss")
    return _data_url(figure)


def _finish(axes: Any, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.margins(0.08)
    axes.spines[["top", "right"]].set_visible(False)


def _data_url(figure: Figure) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
