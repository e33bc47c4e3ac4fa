"""Quality against the pruning ratio, as in figure 3 of Liu et al. (2023), and against bytes."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from matplotlib.figure import Figure

from orchestrator.comparison.results import EntrantResult, Results

_SIZE = re.compile(r":(b|ratio|rank|bits)=[^:]+")  # entrants that differ in this share a line


def plots(results: Results) -> dict[str, Figure]:
    figures = {"bytes": _plot(results.entrants, "added MB", lambda s: s.added_bytes / 1e6)}
    if masked := [result for result in results.entrants if result.pruned_percent]:
        figures["ratio"] = _plot(masked, "pruned (%)", lambda s: s.pruned_percent)
    return figures


def _plot(
    entrants: Sequence[EntrantResult], across: str, cost: Callable[[EntrantResult], float]
) -> Figure:
    lines = defaultdict(list)
    for result in sorted(entrants, key=cost):
        lines[_SIZE.sub("", result.entrant)].append(result)
    groups = [group for group in ("new", "old") if group in entrants[0].groups]
    figure = Figure(figsize=(10, max(3.5, 0.25 * len(lines))), layout="constrained")
    for axes, group in zip(figure.subplots(1, len(groups), squeeze=False)[0], groups, strict=True):
        for (label, line), marker in zip(lines.items(), itertools.cycle("osD^vP*")):
            bleus = [result.groups[group].bleu for result in line]
            axes.plot(list(map(cost, line)), bleus, marker=marker, label=label)
        axes.set(xlabel=across, ylabel=f"{group} directions: BLEU")
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure
