"""The results in the shapes of the tables in Liu et al. (2023)."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.comparison.results import EntrantResult, Quality, Results


class ResultTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tables(results: Results) -> list[ResultTable]:
    in_turn = [_in_turn(results)] if len(results.entrants[0].episodes) > 1 else []
    return [_by_direction(results), *in_turn, _summary(results)]


def _by_direction(results: Results) -> ResultTable:
    """Each entrant's scores in each direction, as in tables 1 and 2."""
    return ResultTable(
        f"BLEU / chrF on {results.split}, by direction",
        ["method", *results.entrants[0].directions],
        [[s.entrant, *map(_both, s.directions.values())] for s in results.entrants],
    )


def _in_turn(results: Results) -> ResultTable:
    """What later episodes did to each episode's BLEU, as in table 5."""

    def cell(scores: list[float]) -> str:
        change = f" ({scores[-1] - scores[0]:+.1f})" if len(scores) > 1 else ""
        return f"{scores[-1]:.1f}{change}"

    return ResultTable(
        f"BLEU on {results.split} at the end, and its change since the episode itself",
        ["method", *results.entrants[0].episodes],
        [[s.entrant, *map(cell, s.episodes.values())] for s in results.entrants],
    )


def _summary(results: Results) -> ResultTable:
    """Mean scores as in table 4, with what each method cost."""
    first = results.entrants[0]
    costs = ["p", "pruned", "added", "training", "gate", "version"]
    parent = [_both(results.parent[g]) if g in results.parent else "" for g in first.groups]
    rows = [["(parent)", *parent, *[""] * len(costs)]] if any(parent) else []
    rows += [[s.entrant, *map(_both, s.groups.values()), *_costs(s)] for s in results.entrants]
    title = f"Mean BLEU / chrF on {results.split}; p compares new BLEU with {first.entrant}'s"
    return ResultTable(title, ["method", *first.groups, *costs], rows)


def _costs(result: EntrantResult) -> list[str]:
    return [
        "" if result.p_value is None else f"{result.p_value:.3f}",
        f"{result.pruned_percent:.1f}%" if result.pruned_percent else "",
        f"{result.added_bytes / 1e6:,.1f} MB",
        f"{result.seconds:,.0f} s",
        result.gate,
        result.version,
    ]


def _both(quality: Quality) -> str:
    return f"{quality.bleu:.1f} / {quality.chrf:.1f}"
