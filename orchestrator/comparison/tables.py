"""The standings in the shapes of the tables in Liu et al. (2023)."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.comparison.standings import Quality, Standing, Standings


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tables(standings: Standings) -> list[Table]:
    several = len(standings.entrants[0].episodes) > 1
    return [_by_direction(standings), *[_in_turn(standings)] * several, _summary(standings)]


def _by_direction(standings: Standings) -> Table:
    """Tables 1 and 2."""
    return Table(
        f"BLEU / chrF on {standings.split}, by direction",
        ["method", *standings.entrants[0].directions],
        [[s.entrant, *map(_both, s.directions.values())] for s in standings.entrants],
    )


def _in_turn(standings: Standings) -> Table:
    """Table 5."""

    def cell(course: list[float]) -> str:
        return f"{course[-1]:.1f}" + f" ({course[-1] - course[0]:+.1f})" * (len(course) > 1)

    return Table(
        f"BLEU on {standings.split} at the end, and its change since the episode itself",
        ["method", *standings.entrants[0].episodes],
        [[s.entrant, *map(cell, s.episodes.values())] for s in standings.entrants],
    )


def _summary(standings: Standings) -> Table:
    """Table 4, with what each method cost."""
    first = standings.entrants[0]
    costs = ["p", "pruned", "added", "training", "gate", "version"]
    parent = [_both(standings.parent[g]) if g in standings.parent else "" for g in first.groups]
    return Table(
        f"Mean BLEU / chrF on {standings.split}; p compares new BLEU with {first.entrant}'s",
        ["method", *first.groups, *costs],
        [
            *[["(parent)", *parent, *[""] * len(costs)]] * any(parent),
            *([s.entrant, *map(_both, s.groups.values()), *_costs(s)] for s in standings.entrants),
        ],
    )


def _costs(standing: Standing) -> list[str]:
    return [
        "" if standing.p_value is None else f"{standing.p_value:.3f}",
        f"{standing.pruned_percent:.1f}%" if standing.pruned_percent else "",
        f"{standing.added_bytes / 1e6:,.1f} MB",
        f"{standing.seconds:,.0f} s",
        standing.gate,
        standing.version,
    ]


def _both(quality: Quality) -> str:
    return f"{quality.bleu:.1f} / {quality.chrf:.1f}"
