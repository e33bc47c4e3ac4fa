"""The tables by which to decide on a version, for the page and the terminal alike."""

from orchestrator.report.cells import Cell, ReportTable, Row
from orchestrator.report.changes import Change, changes_of
from orchestrator.report.wording import (
    NOT_MEASURED,
    figure,
    is_beyond_chance,
    p_equals,
    score_change,
    significance,
)
from orchestrator.store.records import Assessment, Baseline, Check, Forgetting, Verdict, Version

_UNMEASURED = Cell(NOT_MEASURED, "note")
_BASELINES = {"copy": "copying the source", "nearest": "the nearest training pair"}
# In the order in which they are listed.
_OUTCOMES = {
    "missed": Cell("missed", "lost"),
    "undecided": Cell("undecided", "lost", "too little text to tell"),
    "unmeasured": _UNMEASURED,
    "waived": Cell("waived", "doubtful"),
    "met": Cell("met", "gained"),
}


def side_by_side(version: Version) -> ReportTable:
    """The table of scores before and after, without the directions that are `unchanged`."""

    def row(change: Change) -> Row:
        return [
            direction_cell(version.assessment, change.direction),
            change.text,
            _UNMEASURED if change.sentences is None else f"{change.sentences:,}",
            Cell(f"@{change.earlier}", detail="its best" if change.kind == "best" else ""),
            _both(change.earlier_bleu, change.bleu),
            _bleu_change(change.loss),
            _chrf(change),
            f"{change.loss.changed_lines:,}",
        ]

    hidden = unchanged(version)
    header = ["Direction", "Text", "Lines", "Against", "BLEU", "BLEU change", "chrF", "Changed"]
    rows = [row(change) for change in changes_of(version) if change.direction not in hidden]
    return ReportTable("changes", "Before and after", header, rows)


def unchanged(version: Version) -> list[str]:
    """The directions that a version did not train, and whose every measured line is as it was."""
    changed = {change.direction for change in changes_of(version) if change.loss.changed_lines}
    general = version.assessment.general
    changed |= {name for name, loss in general.items() if loss.changed_lines}
    changed |= set(map(str, version.trained))
    return [name for name in version.assessment.forgetting if name not in changed]


def general_text(version: Version) -> ReportTable:
    """The table of general text, with a row for each old direction that may have changed."""
    assessment, hidden = version.assessment, unchanged(version)

    def row(direction: str) -> Row:
        name = direction_cell(assessment, direction)
        if not (general := assessment.general.get(direction)):
            reason = assessment.no_general.get(direction, "")
            return [name, "", "", _UNMEASURED._replace(detail=reason), ""]
        change = Cell(
            score_change(general.loss),
            "doubtful" if round(general.loss, 2) > 0 else "",
            "not judged: a specialist" if general.waived else "",
        )
        lines, changed = f"{general.sentences:,}", f"{general.changed_lines:,}"
        return [name, lines, f"@{general.version}", change, changed]

    changed = [name for name in assessment.forgetting if name not in hidden]
    return ReportTable(
        "general",
        "General text (model-written, without references)",
        ["Direction", "Lines", "Against", "Estimated chrF change", "Changed"],
        list(map(row, dict.fromkeys([*assessment.general, *assessment.no_general, *changed]))),
    )


def new_directions(version: Version) -> ReportTable:
    """The table of directions that the parent lacks, beside their scores without any model."""
    assessment = version.assessment
    return ReportTable(
        "new",
        "New directions",
        ["Direction", "Lines", "BLEU", "chrF", "BLEU without a model"],
        [
            [
                name,
                f"{score.sentences:,}",
                f"{score.bleu:.1f}",
                f"{score.chrf:.1f}",
                _baseline(assessment.baselines.get(name)),
            ]
            for name in map(str, version.trained)
            if (score := assessment.scores["valid"].get(name))
            and (name in assessment.baselines or name not in assessment.forgetting)
        ],
    )


def limits(verdict: Verdict | None) -> ReportTable:
    """Each limit beside its measured value, the bad news first."""

    def row(check: Check) -> Row:
        bound = "at least" if check.key.rpartition(".")[2].startswith("min_") else "at most"
        return [
            check.direction,
            check.measure,
            _UNMEASURED if check.value is None else figure(check.value),
            Cell(f"{bound} {check.limit:g}".replace("-", "−"), detail=check.key),
            _OUTCOMES[check.outcome],
        ]

    checks = sorted(verdict.checks if verdict else [], key=lambda c: [*_OUTCOMES].index(c.outcome))
    header = ["Direction", "Measure", "Measured", "Limit", "Result"]
    return ReportTable("limits", "The gate's limits", header, list(map(row, checks)))


def direction_cell(assessment: Assessment, direction: str) -> Cell:
    hub = hub_of(assessment, direction)
    return Cell(direction, detail=f"via {hub}" if hub else "")


def hub_of(assessment: Assessment, direction: str) -> str | None:
    """The language that a direction is served through. Older versions had only English."""
    is_pivoted = direction in map(str, assessment.pivoted)
    return assessment.hubs.get(direction, "en") if is_pivoted else None


def _both(before: float | None, after: float | None) -> Cell:
    if after is None:
        return _UNMEASURED
    if before is None:
        return Cell(f"{after:.1f}", detail=f"before: {NOT_MEASURED}")
    return Cell(f"{max(0, before):.1f} → {after:.1f}", "pair")


def _chrf(change: Change) -> Cell:
    """The chrF before and after, or for a guard, whose record has neither, the difference."""
    if change.chrf is None and change.chrf_lost is not None:
        return Cell(score_change(change.chrf_lost), detail="change")
    return _both(change.earlier_chrf, change.chrf)


def _bleu_change(loss: Forgetting) -> Cell:
    if loss.bleu > 0:
        style = "lost" if is_beyond_chance(loss) else "doubtful"
    else:
        style = "gained" if is_beyond_chance(loss) else ""
    details = [significance(loss)] if loss.changed_lines else []
    if loss.upper_bound is not None and round(loss.upper_bound, 2) > 0:
        details.append(f"may have lost up to {loss.upper_bound:.2f}")
    return Cell(score_change(loss.bleu), style, "\n".join(details))


def _baseline(baseline: Baseline | None) -> Cell:
    if baseline is None:
        return _UNMEASURED
    detail = f"by {_BASELINES[baseline.kind]}\n{p_equals(baseline.p_value)} for the version's lead"
    return Cell(f"{baseline.bleu:.1f}", detail=detail)
