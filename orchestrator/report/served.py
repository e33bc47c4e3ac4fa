"""The tables on what a version adds to its model: a translation memory, and a confidence."""

from collections import Counter

from orchestrator.report.cells import Cell, ReportTable, Row
from orchestrator.report.wording import NOT_MEASURED
from orchestrator.store.records import Version


def memory(version: Version) -> ReportTable:
    """Each direction's pairs, and its validation score without and with them."""
    assessment, pairs = version.assessment, Counter[str]()
    for file in version.memory:
        pairs[str(file.direction)] += file.pairs

    def row(direction: str, count: int) -> Row:
        if not (served := assessment.with_memory.get(direction)):
            return [direction, f"{count:,}", "", "", Cell(NOT_MEASURED, "note")]
        alone = assessment.scores["valid"][direction]
        detail = "" if served.steers else "worse, so only exact matches are served"
        return [
            direction,
            f"{count:,}",
            f"{served.matched:,} of {alone.sentences:,}",
            f"{alone.bleu:.1f} / {alone.chrf:.1f}",
            Cell(f"{served.bleu:.1f} / {served.chrf:.1f}", detail=detail),
        ]

    header = ["Direction", "Pairs", "Lines helped", "BLEU / chrF alone", "With near matches"]
    return ReportTable("memory", "Translation memory", header, [row(*one) for one in pairs.items()])


def confidence(version: Version) -> ReportTable:
    """How well the confidence held, for the directions that have validation text."""

    def row(direction: str) -> Row:
        if not (fitted := version.assessment.calibrations.get(direction)):
            return [direction, "", Cell("not calibrated", "note"), "", ""]
        ranks = fitted.spearman is not None
        return [
            direction,
            f"{fitted.sentences:,}",
            f"{fitted.mean_error:.1f} chrF",
            f"{fitted.spearman:.2f}" if ranks else "",
            f"{fitted.caught:.0f}%" if ranks else "",
        ]

    header = ["Direction", "Lines", "Mean error", "Spearman", "Worst tenth caught"]
    rows = list(map(row, version.assessment.scores["valid"]))
    return ReportTable("confidence", "How well the confidence held", header, rows)
