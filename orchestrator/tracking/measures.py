"""A version's and a trial's figures, under their names in MLflow."""

from collections.abc import Iterator, Mapping

from orchestrator.report.changes import Change, changes_of, trial_forgetting
from orchestrator.store.records import Guard, Point, Trial, Version
from orchestrator.tracking.experiment import Measure


def version_measures(version: Version) -> Iterator[Measure]:
    yield "pruned_percent", version.pruned_percent, 0
    yield "added_bytes", version.added_bytes, 0
    for phase, curve in version.curves.items():
        yield from _curve_measures(phase, curve)
    for split, scores in version.assessment.scores.items():
        for direction, score in scores.items():
            names = ("bleu", "chrf", "off_target", "intact", "looping", "sentences")
            yield from _known(f"{split}/{{}}/{direction}", score.model_dump(include={*names}))
    for split, directions in version.assessment.routes.items():
        for direction, routes in directions.items():
            for route, score in routes.items():
                yield f"{split}/bleu_{route}/{direction}", score.bleu, 0
                yield f"{split}/chrf_{route}/{direction}", score.chrf, 0
    yield from change_measures(version)


def change_measures(version: Version) -> Iterator[Measure]:
    """A version's changes against earlier ones. A gain is positive, and is no forgetting."""
    assessment = version.assessment
    for change in changes_of(version):
        yield from _of_change(change)
    for direction, loss in assessment.forgetting.items():
        figures = {"bleu": max(0.0, loss.bleu), "p_value": loss.p_value}
        yield from _known(f"forgetting/{{}}/{direction}", figures)
    for direction, general in assessment.general.items():
        yield f"general/estimated_chrf_change/{direction}", 0.0 - general.loss, 0
        yield f"general/sentences/{direction}", general.sentences, 0
    for direction, baseline in assessment.baselines.items():
        yield f"valid/baseline_bleu/{direction}", baseline.bleu, 0


def trial_measures(version: Version, trial: Trial) -> Iterator[Measure]:
    yield from _curve_measures("train", trial.curve)
    yield from _known("{}", {"pruned_percent": trial.pruned_percent, "bleu": trial.bleu})
    if (lost := trial_forgetting(version, trial)) is not None:
        yield "forgetting", max(0.0, lost), 0
        yield "worst_old_bleu_change", 0.0 - lost, 0


def _of_change(change: Change) -> Iterator[Measure]:
    loss, chrf_lost = change.loss, change.chrf_lost
    figures = {
        "bleu_change": 0.0 - loss.bleu,  # unlike a bare minus, this never gives -0.0
        "chrf_change": None if chrf_lost is None else 0.0 - chrf_lost,
        "p_value": loss.two_sided_p,
    }
    if isinstance(loss, Guard):
        text = f"{loss.entry}_{'general' if loss.is_general else 'valid'}"
        figures |= {"bleu": change.bleu, "earlier_bleu": change.earlier_bleu}
        yield from _known(f"guard/{{}}/{change.direction}/{text}", figures)
    elif change.kind == "best":
        yield f"regression/bleu/{change.direction}", loss.bleu, 0
    else:
        figures |= {"parent_bleu": change.earlier_bleu, "parent_chrf": change.earlier_chrf}
        yield from _known(f"{change.kind}/{{}}/{change.direction}", figures)


def _known(template: str, figures: Mapping[str, float | None]) -> Iterator[Measure]:
    """The figures that were measured, each with its name put into `template`."""
    for name, value in figures.items():
        if value is not None:
            yield template.format(name), value, 0


def _curve_measures(phase: str, curve: list[Point]) -> Iterator[Measure]:
    for point in curve:
        for metric, value in point.model_dump(exclude={"step"}).items():
            yield f"{phase}/{metric}", value, point.step
