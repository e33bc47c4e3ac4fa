"""The report's tables of history, scores and training. One macro draws them all."""

from collections.abc import Sequence

from rich.filesize import decimal

from orchestrator.overlays.layout import shares_by_layer
from orchestrator.overlays.patch import MASK_FILE, load_masks
from orchestrator.report.cells import Cell, ReportTable
from orchestrator.report.changes import trial_forgetting
from orchestrator.report.evidence import hub_of
from orchestrator.report.wording import NOT_MEASURED, score_change, trial_name
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Trial, Version

_FULL_HEAT_BLEU = 60


def lineage(model: StoredModel, versions: Sequence[Version]) -> ReportTable:
    promotions = model.promotions()
    standings = model.standings(version.version for version in versions)

    def row(version: Version) -> list[Cell | str]:
        number, retention = version.version, version.settings.get("retention")
        standing = standings[number]
        state = "rolled back" if number in promotions.withdrawn else ""
        return [
            Cell(f"{number}: {version.episode}", link=f"#v{number}"),
            Cell(
                standing.label,
                standing.gate,
                "in production" if number == promotions.current else state,
            ),
            str(version.parent or ""),
            ", ".join(version.built_on),
            Cell(version.method, detail=f"{retention} retention" if retention else ""),
            ", ".join(map(str, version.trained)),
            _percent(version.pruned_percent or None),
            decimal(version.added_bytes),
            f"{version.created:%Y-%m-%d %H:%M}",
        ]

    header = ["Version", "Gate", "Parent", "Built on", "Method", "Trained", "Pruned", "Added"]
    return ReportTable("lineage", "", [*header, "Made (UTC)"], list(map(row, versions)))


def scores(versions: Sequence[Version], split: str) -> ReportTable:
    def cell(version: Version, direction: str) -> Cell | str:
        if not (score := version.assessment.scores[split].get(direction)):
            return ""
        style = "trained" if direction in map(str, version.trained) else ""
        heat = score.bleu / _FULL_HEAT_BLEU
        details = [f"chrF {score.chrf:.1f}", f"{score.sentences:,} lines"]
        if hub := hub_of(version.assessment, direction):
            details.append(f"via {hub}")
        return Cell(f"{score.bleu:.1f}", style, "\n".join(details), heat=min(1, heat))

    directions = dict.fromkeys(name for v in versions for name in v.assessment.scores[split])
    return ReportTable(
        f"heat {split}",
        "Validation" if split == "valid" else "Test",
        ["Direction", *(f"{version.version}: {version.episode}" for version in versions)],
        [[name, *(cell(version, name) for version in versions)] for name in directions],
    )


def integrity(version: Version) -> ReportTable:
    return ReportTable(
        "intact",
        "Text kept intact",
        ["Direction", "With spans", "Intact", "Looping"],
        [
            [
                name,
                f"{score.with_spans:,}",
                _percent(score.intact) or Cell(NOT_MEASURED, "note"),
                _percent(score.looping),
            ]
            for name, score in version.assessment.scores["valid"].items()
            if score.looping is not None
        ],
    )


def routes(version: Version) -> ReportTable:
    return ReportTable(
        "routes",
        "Zero-shot directions: chrF",
        ["Direction", "Direct", "Pivot", "Served"],
        [
            [
                name,
                f"{both['direct'].chrf:.1f}",
                f"{both['pivot'].chrf:.1f}",
                f"via {hub}" if (hub := hub_of(version.assessment, name)) else "direct",
            ]
            for name, both in version.assessment.routes.get("valid", {}).items()
        ],
    )


def trials(version: Version) -> ReportTable:
    def worst_old(trial: Trial) -> str:
        lost = trial_forgetting(version, trial)
        return "" if lost is None else f"{score_change(lost)} BLEU"

    return ReportTable(
        "trials",
        "",
        ["Trial", "Outcome", "Steps", "BLEU", "Pruned", "Worst old direction"],
        [
            [
                trial_name(trial, version.trials),
                Cell(trial.outcome, trial.outcome, link=f"#{trial.outcome}"),
                f"{trial.curve[-1].step if trial.curve else 0:,}",
                "" if trial.bleu is None else f"{trial.bleu:.1f}",
                _percent(trial.pruned_percent or None),
                worst_old(trial),
            ]
            for trial in version.trials
        ],
    )


def mask(model: StoredModel, version: Version) -> ReportTable:
    masks = (
        load_masks(model.version_folder(version.version, MASK_FILE))
        if version.pruned_percent
        else {}
    )
    kinds, layers = shares_by_layer(masks)
    most = max((share or 0 for shares in layers.values() for share in shares), default=0)

    def cell(share: float | None) -> Cell | str:
        return "" if share is None else Cell(f"{share:.1f}", heat=share / most)

    return ReportTable(
        "heat mask",
        "The mask: % of each matrix taken over",
        ["Layer", *kinds],
        [[layer, *map(cell, shares)] for layer, shares in layers.items()],
    )


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}%"
