"""A comparison as an MLflow run, with a run for each entrant nested under it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.comparison.results import EntrantResult, Results
from orchestrator.store.files import fingerprint
from orchestrator.store.models import StoredModel
from orchestrator.tracking.experiment import Measure, experiment_of


def log_comparison(model: StoredModel, results: Results, files: Sequence[Path]) -> None:
    identity = fingerprint(results)
    with experiment_of(model) as experiment:
        run = experiment.log_run(identity, "comparison", {}, {"split": results.split}, [])
        for index, result in enumerate(results.entrants):
            child = experiment.log_run(
                f"{identity}.{index}",
                result.entrant,
                {"mlflow.parentRunId": run, "gate": result.gate, "version": result.version},
                {"method": result.method} | result.chosen[-1],
                list(_measures(result)),
            )
            experiment.client.set_terminated(child)
        for file in files:
            experiment.client.log_artifact(run, str(file))
        experiment.client.set_terminated(run)


def _measures(result: EntrantResult) -> Iterator[Measure]:
    for name, quality in (result.groups | result.directions).items():
        for metric, value in quality:
            yield f"{metric}/{name}", value, 0
    for metric in ("p_value", "pruned_percent", "added_bytes", "seconds"):
        if (value := getattr(result, metric)) is not None:
            yield metric, value, 0
