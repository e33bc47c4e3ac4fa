"""The translated lines that the report shows: the worst first, and then ordinary ones."""

from collections.abc import Iterator, Sequence

from orchestrator.report.cells import Cell, ReportTable, Row
from orchestrator.report.changes import guard_text
from orchestrator.report.evidence import unchanged
from orchestrator.store.records import Flaw, Sample, Verdict, Version

Line = tuple[Sample, str]  # with where it is from, or what is wrong with it

_FLAWS: dict[Flaw, str] = {
    "looping": "looping",
    "damaged": "lost a span",
    "unlike": "least like its reference",
}


def worst(version: Version, verdict: Verdict | None) -> list[ReportTable]:
    """The tables of a version's worst lines, in which no line appears twice."""
    worse, flawed = dict(got_worse(version)), dict(reversed([*_flawed(version)]))
    reasons = {line: (flawed | worse).get(line, "") for line in (verdict.worst if verdict else [])}
    others = [(line, note) for line, note in worse.items() if line not in reasons]
    weakest = [
        (line, flawed[line])
        for line in dict.fromkeys(line for line, _ in _flawed(version))
        if line not in reasons and line not in worse
    ]
    return [
        _table("reasons", "Lines that show why the gate refused it", [*reasons.items()]),
        _table("worse", "Lines that got worse", others),
        _table("weakest", "The weakest validation lines", weakest),
    ]


def samples(version: Version) -> ReportTable:
    hidden = unchanged(version)
    shown = [(line, "") for line in version.assessment.samples if line.direction not in hidden]
    return _table("", "", shown)


def got_worse(version: Version) -> Iterator[Line]:
    assessment = version.assessment
    for general in assessment.general.values():
        yield from ((line, "general text, by estimate") for line in general.worse)
    for guard in assessment.guards:
        yield from ((line, guard_text(guard)) for line in guard.worse)
    for flaws in assessment.worst.values():
        yield from ((line, "validation text") for line in flaws.get("worse", []))


def _flawed(version: Version) -> Iterator[Line]:
    """The trained directions' flawed lines, but for any that equals its reference."""
    for direction in map(str, version.trained):
        for flaw, note in _FLAWS.items():
            found = version.assessment.worst.get(direction, {}).get(flaw, [])
            yield from ((line, note) for line in found if line.output != line.reference)


def _table(kind: str, title: str, lines: Sequence[Line]) -> ReportTable:
    def row(line: Sample, note: str) -> Row:
        return [
            Cell(line.direction, detail=note),
            line.source,
            Cell("the same", "same") if line.before == line.output else line.before or "",
            line.output or Cell("nothing", "same"),
            Cell(line.reference, "note") if line.reference else "",
        ]

    header = ["Direction", "Source", "Before", "Output", "Reference"]
    return ReportTable(f"samples {kind}".strip(), title, header, [row(*line) for line in lines])
