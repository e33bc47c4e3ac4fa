"""Fills the report's template. Jinja escapes everything that came from a plan or a corpus."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from orchestrator.precision import REDUCED
from orchestrator.report import evidence, lines, plots, served, tables
from orchestrator.report.terms import terms_in
from orchestrator.report.wording import protection, uses, why_chosen
from orchestrator.store.licences import Licence
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version


def render_report(model: StoredModel, versions: list[Version]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    promotions = model.promotions()
    body = environment.get_template("body.html").render(
        name=model.name,
        promotions=promotions,
        production=promotions.current and model.standing(promotions.current),
        origins=_origins(model, versions),
        lineage=tables.lineage(model, versions),
        scores=[
            tables.scores([v for v in versions if v.has_overlay], split)
            for split in ("valid", "test")
        ],
        entries=[_entry(model, version) for version in versions],
        area=(plots.LEFT, plots.RIGHT, plots.BOTTOM),
    )
    signatures = {
        signature
        for version in versions
        for scores in version.assessment.scores.values()
        for score in scores.values()
        for signature in (score.bleu_signature, score.chrf_signature)
    }
    return environment.get_template("report.html").render(
        name=model.name, body=body, terms=terms_in(body), signatures=sorted(signatures)
    )


def _origins(model: StoredModel, versions: list[Version]) -> list[str]:
    """A sentence on the base and its licence, or one for each base where they differ."""
    origins = {
        version.version: str(Licence.of(model, version) or "Its base was trained from scratch.")
        for version in versions
        if not version.parent
    }
    if len(distinct := set(origins.values())) == 1:
        return list(distinct)
    return [f"Version {number}: {origin}" for number, origin in origins.items()]


def _entry(model: StoredModel, version: Version) -> dict[str, Any]:
    verdict = model.verdict(version.version)
    return {
        "version": version,
        "standing": model.standing(version.version),
        "verdict": verdict,
        "protection": protection(version),
        "precisions": {name: getattr(version.assessment, name) for name in REDUCED},
        "uses": uses(version),
        "evidence": [
            evidence.new_directions(version),
            evidence.side_by_side(version),
            evidence.general_text(version),
        ],
        "unchanged": evidence.unchanged(version),
        "limits": evidence.limits(verdict),
        "worst": lines.worst(version, verdict),
        "details": [
            served.memory(version),
            served.confidence(version),
            tables.integrity(version),
            tables.routes(version),
        ],
        "why_chosen": why_chosen(version) if len(version.trials) > 1 else None,
        "trials": tables.trials(version),
        "plots": plots.plots_of(version),
        "mask": tables.mask(model, version),
        "samples": lines.samples(version),
    }
