"""The report's plots, as SVG in data URLs."""

import base64
import io
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from orchestrator.store.records import Point, Trial, Version

_BLUE, _RED = "#1f5fa8", "#c0392b"


def trials_plot(trials: Sequence[Trial]) -> str:
    """b against quality, and against forgetting. Trials that were stopped have no BLEU."""
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    quality, forgetting = figure.subplots(1, 2, sharex=True)
    for trial in trials:
        b, style = trial.settings["b"], "*" if trial.outcome == "chosen" else "o"
        size = 13 if trial.outcome == "chosen" else 6
        if trial.bleu is None:
            at_bottom = quality.get_xaxis_transform()
            quality.text(
                b, 0.04, trial.outcome, transform=at_bottom, ha="center", rotation=90, color="grey"
            )
        else:
            quality.plot(b, trial.bleu, style, color=_BLUE, markersize=size)
        forgetting.plot(b, trial.forgetting, style, color=_RED, markersize=size)
    quality.set_xticks(sorted({float(trial.settings["b"] or 0) for trial in trials}))
    _finish(quality, "b (%)", "new directions: BLEU")
    _finish(forgetting, "b (%)", "worst old direction: BLEU lost")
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
