"""A comparison as an MLflow run, with a run for each entrant nested under it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.comparison.standings import Standing, Standings
from orchestrator.store.files import fingerprint
from orchestrator.store.models import StoredModel
from orchestrator.tracking.experiment import Measure, experiment_of


def log_comparison(model: StoredModel, standings: Standings, files: Sequence[Path]) -> None:
    identity = fingerprint(standings)
    with experiment_of(model) as experiment:
        run = experiment.log_run(identity, "comparison", {}, {"split": standings.split}, [])
        for index, standing in enumerate(standings.entrants):
            child = experiment.log_run(
                f"{identity}.{index}",
                standing.entrant,
                {"mlflow.parentRunId": run, "gate": standing.gate, "version": standing.version},
                {"method": standing.method} | standing.chosen[-1],
                list(_measures(standing)),
            )
            experiment.client.set_terminated(child)
        for file in files:
            experiment.client.log_artifact(run, str(file))
        experiment.client.set_terminated(run)


def _measures(standing: Standing) -> Iterator[Measure]:
    for name, quality in (standing.groups | standing.directions).items():
        for metric, value in quality:
            yield f"{metric}/{name}", value, 0
    for metric in ("p_value", "pruned_percent", "added_bytes", "seconds"):
        if (value := getattr(standing, metric)) is not None:
            yield metric, value, 0
