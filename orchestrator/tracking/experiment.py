"""A model's experiment in MLflow, in which a run that is logged twice appears once."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from mlflow import MlflowClient
from mlflow.entities import LifecycleStage, Metric, Param, RunTag, ViewType
from mlflow.exceptions import MlflowException
from platformdirs import user_data_path

from orchestrator.errors import LingraftError
from orchestrator.store.files import fingerprint
from orchestrator.store.garbage import MLFLOW_ARTIFACTS
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import Record
from orchestrator.tracking.moving import follow_move

ID_TAG = "lingraft.id"

_LOCAL_SERVER = "http://127.0.0.1:5000"  # where `mlflow server` listens by default
_SQLITE = "sqlite:///"
_KIND = {"mlflow.experimentKind": "custom_model_development"}  # or MLflow opens its GenAI pages

Measure = tuple[str, float, int]  # a name, a value and a step


class Logged(Record):
    """Where a version's model was logged."""

    version: int
    source: str
    id: str  # its tag in the registry, by which it is found if it has moved since


def tracking_uri(store: Store) -> str:
    """Where MLflow keeps its record. SQLite cannot live in a bucket, so there it is local."""
    folder = store.path or user_data_path("lingraft") / fingerprint(store.root.uri)
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{folder / 'mlflow.db'}"


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)


def try_tracking(store: Store) -> str:
    """Check that MLflow answers, and say where it is. It creates no database."""
    uri = tracking_uri(store)
    if (database := _database(uri)) and not database.exists():
        return f"the first run creates {uri}"
    with _client(uri) as client:
        client.search_experiments(max_results=1)
    return f"{without_password(uri)} answers"


@contextmanager
def experiment_of(model: StoredModel) -> Iterator["Experiment"]:
    uri = tracking_uri(model.store)
    # Two at once would log a run twice, and race to create the database.
    with (model.store.root / "mlflow.lock").lock(wait=True), _client(uri) as client:
        if database := _database(uri):
            follow_move(database, model.store.root / MLFLOW_ARTIFACTS)
        yield Experiment(model, client, uri)


class Experiment:
    """A model's runs. The store is the truth, so what was deleted in MLflow is restored."""

    def __init__(self, model: StoredModel, client: MlflowClient, uri: str) -> None:
        self.client, self._uri = client, uri
        if not (experiment := client.get_experiment_by_name(model.name)):
            artifacts = model.store.root / MLFLOW_ARTIFACTS / model.name
            location = artifacts.uri if _database(uri) else None
            experiment = client.get_experiment(client.create_experiment(model.name, location))
        self._id: str = experiment.experiment_id
        if experiment.lifecycle_stage == LifecycleStage.DELETED:
            client.restore_experiment(self._id)
        for key in _KIND.keys() - experiment.tags.keys():
            client.set_experiment_tag(self._id, key, _KIND[key])

    @property
    def has_own_registry(self) -> bool:
        """False if the registry is elsewhere, and so may hold other tracking servers' versions."""
        return _registry_uri(self._uri) == self._uri

    @property
    def link(self) -> str:
        """The URL of the table of runs. For a database, the user must start a server."""
        server = without_password(self._uri) if self._uri.startswith("http") else _LOCAL_SERVER
        return f"{server.rstrip('/')}/#/experiments/{self._id}/runs?workflowType=machine_learning"

    def keeps(self, run_id: str) -> bool:
        """Whether the run is there, or could be restored. `mlflow gc` removes one for good."""
        try:
            run = self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False
        if run.info.lifecycle_stage == LifecycleStage.DELETED:
            self.client.restore_run(run_id)
        return True

    def finished_under(self, run_id: str) -> set[str]:
        """The identities of the runs nested under this one that are complete and not deleted."""
        runs = self.client.search_runs([self._id], f"tags.`mlflow.parentRunId` = '{run_id}'")
        return {run.data.tags.get(ID_TAG, "") for run in runs if run.info.status != "RUNNING"}

    def log_run(
        self,
        identity: str,
        name: str,
        tags: Mapping[str, str],
        settings: Mapping[str, object],
        measures: list[Measure],
        began: datetime | None = None,
    ) -> str:
        """Fill the run with this identity, which an interrupted attempt may have created."""
        client, start = self.client, milliseconds(began) if began else None
        found = client.search_runs([self._id], f"tags.`{ID_TAG}` = '{identity}'", ViewType.ALL)
        if found and self.keeps(found[0].info.run_id):
            run = found[0]
        else:
            run = client.create_run(self._id, start, {ID_TAG: identity}, name)
        client.log_batch(
            run.info.run_id,
            [Metric(key, value, run.info.start_time, step) for key, value, step in measures],
            [Param(key, str(value)) for key, value in settings.items() if value is not None],
            [RunTag(key, value) for key, value in tags.items()],
        )
        return str(run.info.run_id)


def milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def _registry_uri(tracking: str) -> str:
    return os.environ.get("MLFLOW_REGISTRY_URI") or tracking


def _database(uri: str) -> Path | None:
    return Path(uri.removeprefix(_SQLITE)) if uri.startswith(_SQLITE) else None


@contextmanager
def _client(uri: str) -> Iterator[MlflowClient]:
    """An MLflow client, whose failures in the block become a `LingraftError` with a remedy."""
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        yield MlflowClient(uri, _registry_uri(uri))
    except MlflowException as error:
        host = urlsplit(without_password(uri)).netloc
        if "Invalid Host header" in error.message:
            reason = f"the server refuses the name {host}; start it with --allowed-hosts {host}"
        elif isinstance(error.__context__, OSError):
            reason = f"nothing answers at {host}; start the server, or change MLFLOW_TRACKING_URI"
        else:
            reason = without_password(error.message)
        raise LingraftError(reason) from error
