"""Lingraft against what its users would otherwise do, in turn on the same machine.

    python benchmarks/peers.py --data /path/to/multi30k --json peers.json

The file gets the median of each ratio, and under `rounds` the figures that it is from.
`--only training` needs no Ray, and `--only eole` needs `eole` on the path.
docs/speed.md describes the peers.
"""

import argparse
import itertools
import json
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

from races import eole, serving, training
from races.workload import Figures, Workload

RACES = {"training": training.rounds, "serving": serving.rounds}
ON_REQUEST = {"eole": eole.rounds}
RATIOS = ("train_speedup", "serve_speedup", "serve_share_of_engine", "eole_speedup")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with Multi30k")
    parser.add_argument("--json", type=Path, required=True)
    parser.add_argument("--only", choices=RACES | ON_REQUEST, action="append")
    parser.add_argument("--quick", action="store_true", help="short races")
    parser.add_argument("--rounds", type=int, help="3, or 1 with --quick")
    parser.add_argument("--keep", type=Path, help="a folder in which bases last for the next run")
    options = parser.parse_args()

    rounds: list[Figures] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        workload = Workload(options.data.resolve(), folder.resolve(), options.quick)
        for name in options.only or RACES:
            with closing((RACES | ON_REQUEST)[name](workload)) as race:
                for figures in itertools.islice(
                    race, options.rounds or (1 if options.quick else 3)
                ):
                    print(name, {key: round(x, 2) for key, x in figures.items()}, flush=True)
                    rounds.append(figures)
                    options.json.write_text(json.dumps(_summary(rounds), indent=2))


def _summary(rounds: list[Figures]) -> dict[str, object]:
    measured = {key: [figures[key] for figures in rounds if key in figures] for key in RATIOS}
    medians = {key: statistics.median(values) for key, values in measured.items() if values}
    return {**medians, "rounds": rounds}


if __name__ == "__main__":
    main()
