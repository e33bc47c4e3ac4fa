"""A model's experiment in MLflow, in which a run that is logged twice appears once."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from platformdirs import user_data_path

from orchestrator.store.files import fingerprint
from orchestrator.store.models import Store, StoredModel

ID_TAG = "lingraft.id"

Measure = tuple[str, float, int]  # a name, a value and a step


def tracking_uri(store: Store) -> str:
    """SQLite cannot live in a bucket, so each machine mirrors such a store for itself."""
    folder = store.path or user_data_path("lingraft") / fingerprint(store.root.uri)
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{folder / 'mlflow.db'}"


@contextmanager
def experiment_of(model: StoredModel) -> Iterator["Experiment"]:
    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.ERROR)
    # Two at once would log a run twice, and race to create the database.
    with (model.store.root / "mlflow.lock").lock(wait=True):
        yield Experiment(model)


class Experiment:
    def __init__(self, model: StoredModel) -> None:
        uri = tracking_uri(model.store)
        self.client = client = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
        experiment = client.get_experiment_by_name(model.name)
        artifacts = model.store.root / "mlflow-artifacts" / model.name
        self._id: str = (
            experiment.experiment_id
            if experiment
            else client.create_experiment(
                model.name, artifacts.uri if uri.startswith("sqlite:") else None
            )
        )

    def log_run(
        self,
        identity: str,
        name: str,
        tags: Mapping[str, str],
        settings: Mapping[str, object],
        measures: list[Measure],
    ) -> str:
        """Fill the run with this identity, which an interrupted attempt may have created."""
        client = self.client
        found = client.search_runs([self._id], f"tags.`{ID_TAG}` = '{identity}'")
        run = found[0] if found else client.create_run(self._id, None, {ID_TAG: identity}, name)
        client.log_batch(
            run.info.run_id,
            [Metric(key, value, run.info.start_time, step) for key, value, step in measures],
            [Param(key, str(value)) for key, value in settings.items() if value is not None],
            [RunTag(key, value) for key, value in tags.items()],
        )
        return str(run.info.run_id)
