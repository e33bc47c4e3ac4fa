"""Brings MLflow up to date with the store. Safe to repeat, and to interrupt."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from orchestrator.report.evidence import hub_of
from orchestrator.store.licences import Licence
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version
from orchestrator.store.standing import Standing
from orchestrator.tracking.experiment import (
    ID_TAG,
    Experiment,
    Logged,
    experiment_of,
    milliseconds,
)
from orchestrator.tracking.measures import change_measures, trial_measures, version_measures

ALIAS = "production"
_TEST_TAG = "test_text"  # a hash of the text behind the test scores, once it has changed
_CHANGES_TAG = "lingraft.changes"  # its run has the changes against earlier versions
_TRIAL_STATUS = {"stopped": "KILLED", "forgets": "KILLED", "diverged": "FAILED"}


def mirror(model: StoredModel) -> str:
    """Record the versions that MLflow lacks, every verdict, and the alias. Returns a link."""
    with experiment_of(model) as experiment:
        _Mirror(model, experiment).update()
        return experiment.link


class _Mirror:
    def __init__(self, model: StoredModel, experiment: Experiment) -> None:
        self._model, self._experiment, self._client = model, experiment, experiment.client
        self._logged: list[Logged] = []
        try:
            self._client.create_registered_model(model.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def update(self) -> None:
        client, model = self._client, self._model
        registered = client.search_model_versions(f"name='{model.name}'")
        production, versions = model.production(), model.versions()
        standings = model.standings(version.version for version in versions)
        for version in versions:
            identity = version.identity
            if entry := self._find(registered, identity):
                self._update_trials(version, identity, str(entry.run_id))
                self._update_changes(version, entry)
            else:
                entry = self._register(version, identity)
            logged = Logged(version=version.version, source=str(entry.source), id=identity)
            self._logged.append(logged)
            self._update_standing(standings[version.version], entry)
            self._update_test_scores(version, entry)
            if version.version == production:
                client.set_registered_model_alias(model.name, ALIAS, entry.version)

    def _find(self, registered: Iterable[ModelVersion], identity: str) -> ModelVersion | None:
        """The version's entry in the registry, if the experiment still has its run."""
        for entry in (found for found in registered if found.tags.get(ID_TAG) == identity):
            if self._experiment.keeps(str(entry.run_id)):
                return entry
            if self._experiment.has_own_registry:  # so the run is gone, and its files with it
                self._client.delete_model_version(entry.name, entry.version)
        return None

    def _update_standing(self, standing: Standing, entry: ModelVersion) -> None:
        refusal = self._model.verdict(standing.refused) if standing.refused else None
        reasons = refusal.reasons if refusal else []
        if standing.refused not in (None, standing.version):
            reasons = [f"It {standing.predicate}:", *reasons]
        tags = {
            "gate": standing.gate,
            "gate_overruled": standing.overruled or "",
            "gate_reasons": "\n".join(reasons),
        }
        for key, value in tags.items():
            if entry.tags.get(key, "") != value:
                self._client.set_tag(str(entry.run_id), key, value)
                self._client.set_model_version_tag(entry.name, entry.version, key, value)

    def _update_changes(self, version: Version, entry: ModelVersion) -> None:
        """Add the changes against earlier versions to a run that was logged without them."""
        if _CHANGES_TAG not in entry.tags:
            for key, value, _ in change_measures(version):
                self._client.log_metric(str(entry.run_id), key, value)
            self._client.set_model_version_tag(entry.name, entry.version, _CHANGES_TAG, "true")

    def _update_trials(self, version: Version, identity: str, run: str) -> None:
        """Log the trials that the version's run lacks, such as any that were deleted."""
        began = _start_of(version)
        present = self._experiment.finished_under(run) if version.trials else set()
        for index, trial in enumerate(version.trials):
            if (trial_identity := f"{identity}.{index}") in present:
                continue
            child = self._experiment.log_run(
                trial_identity,
                trial.label,
                {"mlflow.parentRunId": run, "outcome": trial.outcome},
                trial.settings,
                list(trial_measures(version, trial)),
                began,
            )
            took = timedelta(seconds=sum(point.seconds for point in trial.curve))
            status = _TRIAL_STATUS.get(trial.outcome, "FINISHED")
            self._client.set_terminated(child, status, milliseconds(began + took))

    def _update_test_scores(self, version: Version, entry: ModelVersion) -> None:
        retest = self._model.retest(version.version)
        if retest and entry.tags.get(_TEST_TAG) != retest.text:
            for key, score, _ in version_measures(version):
                if key.startswith("test/"):
                    self._client.log_metric(str(entry.run_id), key, score)
            self._client.set_model_version_tag(entry.name, entry.version, _TEST_TAG, retest.text)

    def _register(self, version: Version, identity: str) -> ModelVersion:
        """Log the run, and register it last: a registered version has a complete record."""
        # These import torch and matplotlib, for which a rollback should not wait.
        from orchestrator.overlays.patch import MASK_FILE
        from orchestrator.tracking.artifacts import write_artifacts
        from orchestrator.tracking.pyfunc import write_model

        label = self._model.label(version.version)
        tags = {"version": str(version.version), "episode": version.episode}
        tags |= {"parent": str(version.parent)} if version.parent else {}
        if below := self._model.built_on(version):
            tags["built_on"] = ", ".join(str(ancestor.version) for ancestor in below)
        if licence := Licence.of(self._model, version):
            tags["license"] = licence.name
        signatures = {
            f"signature.{metric}.{direction}": getattr(score, f"{metric}_signature")
            for direction, score in version.assessment.scores["valid"].items()
            for metric in ("bleu", "chrf")
        }
        pivots = {
            f"via.{direction}": str(hub_of(version.assessment, direction))
            for direction in map(str, version.assessment.pivoted)
        }
        run = self._experiment.log_run(
            identity,
            f"{label} {version.episode}",
            tags | signatures | pivots,
            version.settings | {"method": version.method},
            list(version_measures(version)),
            _start_of(version),
        )
        self._update_trials(version, identity, run)

        folder = self._model.version_folder(version.version)
        artifacts = str(self._client.get_run(run).info.artifact_uri)
        with self._filling(run, artifacts) as into:
            write_artifacts(version, folder, into)
            if version.pruned_percent:
                shutil.copy(folder / MASK_FILE, into)
            logged = [] if os.environ.get("LINGRAFT_MLFLOW_WHOLE_MODELS") else self._logged
            write_model(self._model, version.version, into / "model", logged)
        self._client.set_terminated(run, end_time=milliseconds(version.created))
        source = f"{artifacts}/model"
        return self._client.create_model_version(
            self._model.name, source, run, tags=tags | {ID_TAG: identity, _CHANGES_TAG: "true"}
        )

    @contextmanager
    def _filling(self, run: str, artifact_uri: str) -> Iterator[Path]:
        """A folder for a run's artifacts.

        Local ones are written in place, where weights can be hard links. MLflow would copy them.
        """
        if (location := urlsplit(artifact_uri)).scheme == "file":
            (folder := Path(url2pathname(location.path))).mkdir(parents=True, exist_ok=True)
            shutil.rmtree(folder / "model", ignore_errors=True)  # of an interrupted attempt
            yield folder
        else:
            with tempfile.TemporaryDirectory() as scratch:
                yield Path(scratch)
                self._client.log_artifacts(run, scratch)


def _start_of(version: Version) -> datetime:
    """When a version's run began. A resumed one trained before its recorded start."""
    trained_since = version.created - timedelta(seconds=version.seconds)
    return min(trained_since, version.started or trained_since)
