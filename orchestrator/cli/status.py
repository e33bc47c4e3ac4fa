"""A model's versions and scores, as tables and as JSON."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from orchestrator.cli.console import out
from orchestrator.evaluation.worst import describe
from orchestrator.precision import REDUCED
from orchestrator.report import cells, evidence, served
from orchestrator.report.changes import trial_forgetting
from orchestrator.report.lines import got_worse
from orchestrator.report.wording import protection, score_change, uses, why_chosen
from orchestrator.store.garbage import room
from orchestrator.store.licences import Licence
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Assessment, Score, Version
from orchestrator.store.standing import Standing


def status(model: StoredModel, number: int | None, as_json: bool) -> None:
    """The `status` command: all versions in brief, or version `number` in full."""
    versions = [model.version(number)] if number else model.versions()
    if as_json:
        print(json.dumps(status_json(model, versions), indent=2))
        return
    print_status(model, versions)
    if number and versions[0].trials:
        print_trials(versions[0])
    if number:
        print_evidence(model, versions[0])
    else:
        print_room(model)
    for version in versions:
        print_findings(model, version)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, min_width=len(title))
    table.collapse_padding = out.is_terminal  # where every column counts
    for heading in header:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    width = None if out.is_terminal else 1000
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def status_json(model: StoredModel, versions: list[Version]) -> dict[str, Any]:
    licence = Licence.of(model, versions[-1])
    standings = model.standings(version.version for version in versions)
    return {
        "model": model.name,
        "license": licence and licence.name,
        "production": model.production(),
        "bytes": room(model),
        "versions": [_version_json(model, v, standings[v.version]) for v in versions],
    }


def print_status(model: StoredModel, versions: list[Version]) -> None:
    production = model.production()
    standings = model.standings(version.version for version in versions)
    print_table(
        model.name,
        ["version", "parent", "episode", "built on", "method", "b", "pruned", "added", "gate"],
        (
            [
                version.version,
                version.parent,
                version.episode,
                ", ".join(version.built_on[1:] or version.built_on),
                version.method,
                f"{version.settings['b']:g}" if "b" in version.settings else None,
                f"{version.pruned_percent:.1f}%" if version.pruned_percent else None,
                decimal(version.added_bytes),
                standings[version.version].label
                + (", in production" if version.version == production else ""),
            ]
            for version in versions
        ),
    )
    for split in ("valid", "test"):
        _print_scores(versions, split)
    for version in versions:
        _print_changes(model, version)
    bases = [version for version in versions if not version.parent] or versions[-1:]
    for licence in dict.fromkeys(filter(None, (Licence.of(model, base) for base in bases))):
        out.print(str(licence))


def print_evidence(model: StoredModel, version: Version) -> None:
    """Print a version's new directions, the gate's limits, and the lines that got worse."""
    _print_cells(evidence.new_directions(version))
    _print_cells(served.memory(version))
    _print_cells(served.confidence(version))
    _print_cells(evidence.limits(model.verdict(version.version)))
    if worse := dict.fromkeys(line for line, _ in got_worse(version)):
        out.print(f"Lines that got worse:\n\n{describe(worse)}\n")
    for use in uses(version):
        out.print(use)


def print_room(model: StoredModel) -> None:
    sizes, gc = room(model), f"lingraft gc {model.name}"
    parts = {
        "versions": ("versions", None),
        "mlflow": ("MLflow's copy", None),
        "tokens": ("tokens, for post-edits and for checking test text", None),
        "probes": ("probes, for tuning an episode again", f"{gc} --all"),
        "cache": ("cached translations and other results", f"{gc} --all"),
        "trials": ("other trials and unfinished work", gc),
        "checkpoints": ("checkpoints", gc),
    }
    print_table(
        f"{decimal(sum(sizes.values()))} in the store",
        ["part", "size", "removed by"],
        ([parts[key][0], decimal(size), parts[key][1]] for key, size in sizes.items() if size),
    )


def print_findings(model: StoredModel, version: Version) -> None:
    """What the gate had to say about a version, and doubts about its test scores."""
    for warning in version.assessment.test_warnings.values():
        out.print(f"{model.label(version.version)}: warning: {warning}")
    if verdict := model.verdict(version.version):
        for finding in verdict.reasons + verdict.notes:
            out.print(f"{model.label(version.version)}: {finding}")


def print_trials(version: Version) -> None:
    keys = list(version.trials[0].settings)
    header = [*keys, "pruned", "steps", "BLEU", "worst old direction", "outcome"]
    rows = []
    for trial in version.trials:
        lost = trial_forgetting(version, trial)
        rows.append(
            [
                *(str(trial.settings[key]).removesuffix(".0") for key in keys),
                f"{trial.pruned_percent:.1f}%" if trial.pruned_percent else "",
                str(trial.curve[-1].step if trial.curve else 0),
                "" if trial.bleu is None else f"{trial.bleu:.1f}",
                "" if lost is None else f"{score_change(lost)} BLEU",
                trial.outcome,
            ]
        )
    _print_cells(cells.ReportTable("trials", f"Trials of {version.episode}", header, rows))
    if len(version.trials) > 1:
        out.print(why_chosen(version))


def both_scores(score: Score) -> str:
    return f"{score.bleu:.1f} / {score.chrf:.1f}"


def _print_changes(model: StoredModel, version: Version) -> None:
    """The report's tables of changes as running text, since no terminal is wide enough for them."""
    lines = []
    for row in evidence.side_by_side(version).rows:
        direction, text, sentences, against, bleu, change, chrf, changed = map(str, row)
        lines += [
            f"{direction} on {text}, against {against}; {changed} of {sentences} lines changed",
            f"  BLEU {bleu}, {change}",
            f"  chrF {chrf}",
        ]
    for row in evidence.general_text(version).rows:
        direction, sentences, against, change, changed = map(str, row)
        heading = f"{direction} on model-written general text"
        if sentences:
            lines += [
                f"{heading}, against {against}; {changed} of {sentences} lines changed",
                f"  chrF, estimated without references: {change}",
            ]
        else:
            lines.append(f"{heading}: {change}")
    if words := protection(version):
        lines.append(words)
    if lines:
        out.print("\n  ".join([f"{model.label(version.version)}, before and after", *lines]) + "\n")


def _print_cells(table: cells.ReportTable) -> None:
    if table.rows:
        table = table.without_empty_columns()
        # As in the other tables, only names such as BLEU start with a capital.
        header = [name.lower() if name[1:].islower() else name for name in table.header]
        print_table(table.title, header, table.rows)


def _print_scores(versions: list[Version], split: str) -> None:
    versions = [version for version in versions if version.has_overlay]

    def cell(assessment: Assessment, direction: str) -> str | None:
        if not (score := assessment.scores[split].get(direction)):
            return None
        intact = "" if score.intact is None else f" / {score.intact:.0f}%"
        hub = evidence.hub_of(assessment, direction)
        return both_scores(score) + intact + (f" via {hub}" if hub else "")

    columns = [version.assessment for version in versions]
    if directions := dict.fromkeys(
        direction for column in columns for direction in column.scores[split]
    ):
        scores = (score for column in columns for score in column.scores[split].values())
        intact = " / intact" if any(score.with_spans for score in scores) else ""
        print_table(
            f"BLEU / chrF{intact} on {split}",
            ["direction", *(f"@{version.version}" for version in versions)],
            (
                [direction, *(cell(column, direction) for column in columns)]
                for direction in directions
            ),
        )


def _version_json(model: StoredModel, version: Version, standing: Standing) -> dict[str, Any]:
    verdict = model.verdict(version.version)
    shown = {"version", "parent", "created", "episode", "method", "settings"}
    shown |= {"pruned_percent", "added_bytes"}
    return {
        **version.model_dump(mode="json", include=shown),
        "built_on": [below.version for below in model.built_on(version)],
        "trained": list(map(str, version.trained)),
        "memory": [
            file.model_dump() | {"direction": str(file.direction)} for file in version.memory
        ],
        "gate": standing.gate,
        "refused_version": standing.refused,
        "overruled": standing.overruled,
        "accepted": standing.is_accepted,
        "checks": [check.model_dump() for check in verdict.checks] if verdict else [],
        "gate_reasons": verdict.reasons if verdict else [],
        **version.assessment.model_dump(exclude={"samples", "worst"}),
        **{name: list(map(str, getattr(version.assessment, name))) for name in REDUCED},
        "pivoted": list(map(str, version.assessment.pivoted)),
        "trials": [
            trial.model_dump(exclude={"curve"}) | {"forgetting": trial_forgetting(version, trial)}
            for trial in version.trials
        ],
    }
