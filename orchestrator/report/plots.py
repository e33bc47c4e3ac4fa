"""Where the points and ticks of the report's plots go.

The template draws them as SVG, so that they take the page's theme and their labels stay text.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from orchestrator.report.wording import trial_name, varied_keys
from orchestrator.store.records import Point, Trial, Version

# The plotting area, in a picture of 350 by 240 pixels, which a phone shows unscaled.
LEFT, RIGHT, TOP, BOTTOM = 48, 330, 10, 190
_MAX_TICKS = 5

_Points = Sequence[tuple[float, float]]


class Series(NamedTuple):
    label: str
    points: _Points


class Plot(NamedTuple):
    """A plot, laid out in pixels. A tick is a place and a label."""

    title: str
    across: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[Series]
    has_lines: bool


def plots_of(version: Version) -> list[Plot]:
    trials, plots = version.trials, []
    if trials and varied_keys(trials):
        plots.append(_by_setting("Validation BLEU by trial", trials, lambda trial: trial.bleu))
        if any(trial.forgetting for trial in trials):
            plots.append(_by_setting("BLEU change of the worst old direction", trials, _change))
    return [plot for plot in [*plots, _curves(version)] if plot]


def _change(trial: Trial) -> float | None:
    return None if trial.forgetting is None else -trial.forgetting


def _by_setting(
    title: str, trials: Sequence[Trial], measure: Callable[[Trial], float | None]
) -> Plot | None:
    """Plot `measure` against the setting that varies most, with its values evenly spaced."""
    key = varied_keys(trials)[0]
    values = sorted({trial.settings[key] for trial in trials}, key=lambda v: (v is not None, v))
    series: dict[str, list[tuple[float, float]]] = {"chosen": [], "other trials": []}
    for trial in trials:
        if (height := measure(trial)) is not None:
            label = "chosen" if trial.outcome == "chosen" else "other trials"
            series[label].append((values.index(trial.settings[key]), height))
    names = {float(place): str(value).removesuffix(".0") for place, value in enumerate(values)}
    return _plot(title, key, series, {-0.5: "", **names, len(values) - 0.5: ""}, has_lines=False)


def _curves(version: Version) -> Plot | None:
    curves: dict[str, list[Point]] = dict(version.curves)
    if len(trials := version.trials) > 1:
        del curves["train"]  # the chosen trial's
        curves |= {trial_name(trial, trials): trial.curve for trial in trials}
    series = {
        label: [
            (point.step, point.valid_loss) for point in curve if math.isfinite(point.valid_loss)
        ]
        for label, curve in curves.items()
    }
    steps = [0, *(step for points in series.values() for step, _ in points)]
    return _plot("Validation loss in training", "step", series, _ticks(steps, 1), has_lines=True)


def _plot(
    title: str,
    across: str,
    series: Mapping[str, _Points],
    x_ticks: Mapping[float, str],
    has_lines: bool,
) -> Plot | None:
    """Scale the series and ticks to pixels; None if there is nothing to draw."""
    if not (heights := [y for points in series.values() for _, y in points]):
        return None
    y_ticks = _ticks(heights, 0.01 if has_lines else 1)  # a tenth of a BLEU must not look large

    def scale(value: float, ticks: Mapping[float, str], start: int, end: int) -> float:
        return round(start + (end - start) * (value - min(ticks)) / (max(ticks) - min(ticks)), 1)

    def pixel(x: float, y: float) -> tuple[float, float]:
        return scale(x, x_ticks, LEFT, RIGHT), scale(y, y_ticks, BOTTOM, TOP)

    return Plot(
        title,
        across,
        [(pixel(x, 0)[0], label) for x, label in x_ticks.items()],
        [(pixel(0, y)[1], label) for y, label in y_ticks.items()],
        [Series(label, [pixel(*p) for p in points]) for label, points in series.items() if points],
        has_lines,
    )


def _ticks(values: Sequence[float], least_span: float) -> dict[float, str]:
    """Round numbers that enclose the values, with their labels."""
    low, high = min(values), max(values)
    if high - low < least_span:
        low, high = (low + high - least_span) / 2, (low + high + least_span) / 2
    least = (high - low) / (_MAX_TICKS - 1)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    ticks = (step * n for n in range(math.floor(low / step), math.ceil(high / step) + 1))
    return {tick: f"{tick:,g}".replace("-", "−") for tick in ticks}
