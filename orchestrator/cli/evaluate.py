"""What `lingraft evaluate` prints and writes."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.cli.console import out
from orchestrator.cli.status import print_table
from orchestrator.evaluation.systems import System
from orchestrator.evaluation.worst import LINES, describe
from orchestrator.languages import Direction, Pair
from orchestrator.operations.evaluating import Measured
from orchestrator.operations.results import Evaluation
from orchestrator.store.files import building
from orchestrator.store.records import Sample


def print_json(measured: Measured) -> None:
    results = measured.results()
    rows = [
        {"model": result.model, "version": result.version}
        | _scores(result)
        | ({"with_memory": _scores(result.with_memory)} if result.with_memory else {})
        for result in results
    ]
    about = {"sentences": len(measured.pairs), "signatures": results[0].signatures}
    print(json.dumps({"systems": rows} | about | {"warnings": measured.warnings}, indent=2))


def print_tables(measured: Measured) -> None:
    metrics, direction = measured.metrics, measured.candidates[0].direction
    systems, every = [alone for alone, _ in measured.systems], _every_system(measured)
    results = [one for both in measured.results() for one in (both, both.with_memory) if one]
    formats = dict.fromkeys(metrics, "{:.1f}") | {"intact": "{:.0f}%", "p": "{:.3f}"}
    print_table(
        f"{direction}, {len(measured.pairs):,} sentences",
        ["version", *(metric.title for metric in metrics.values()), "intact", "p"],
        (
            [system.label]
            + [None if v is None else formats[key].format(v) for key, v in _scores(result).items()]
            for system, result in zip(every, results, strict=True)
        ),
    )
    if len(every) > len(systems):
        out.print("with memory: as it is served, but with this text and its twins hidden")
    if len(every) > 1:
        out.print(f"p: below 0.05, the gap in BLEU to {systems[0].label} is hardly chance")
    for metric in metrics.values():
        out.print(f"{metric.title}: {metric.signature}")
    for title, samples in _examples(systems, measured.pairs, direction):
        out.print(f"\n{title}:\n{describe(samples)}")


def write_translations(measured: Measured, folder: Path) -> None:
    sources, references = zip(*measured.pairs, strict=True)
    texts = {"source": sources, "reference": references}
    with building(folder.resolve()) as draft:
        for name, lines in (texts | {s.label: s.outputs for s in _every_system(measured)}).items():
            (draft / f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _every_system(measured: Measured) -> list[System]:
    return [system for both in measured.systems for system in both if system]


def _scores(result: Evaluation) -> dict[str, float | None]:
    return {**result.scores, "intact": result.intact, "p": result.p}


def _examples(
    systems: Sequence[System], pairs: Sequence[Pair], direction: Direction
) -> Iterator[tuple[str, list[Sample]]]:
    """What each version gained and lost most against the first, or the worst of a single one."""
    first, *others = systems

    def samples(system: System, lines: Sequence[int]) -> list[Sample]:
        return [
            Sample(
                direction=str(direction),
                source=pairs[line][0],
                reference=pairs[line][1],
                output=system.outputs[line],
                before=first.outputs[line],
            )
            for line in lines
        ]

    if not others and (lines := first.worst(LINES)):
        yield f"Lowest chrF of {first.label}", samples(first, lines)
    for system in others:
        if lines := system.gains_over(first, LINES):
            yield f"{system.label} gained most over {first.label}", samples(system, lines)
        if lines := first.gains_over(system, LINES):
            yield f"{system.label} lost most against {first.label}", samples(system, lines)
