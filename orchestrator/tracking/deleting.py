"""Takes deleted versions and erased sentences out of MLflow. Both are safe to repeat."""

import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mlflow.entities import LifecycleStage, Run, ViewType
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from orchestrator.store.files import write_atomically
from orchestrator.store.models import MANIFEST, StoredModel
from orchestrator.store.stages import VERSIONS
from orchestrator.tracking.experiment import ID_TAG, Experiment, experiment_of


def drop_deleted(model: StoredModel) -> None:
    """Remove the registry's entries, the files and the runs of the model's deleted versions."""
    if not (deleted := set(model.removals().versions.values())):
        return
    with experiment_of(model) as experiment:
        client = experiment.client
        for entry in client.search_model_versions(f"name='{model.name}'"):
            if entry.tags.get(ID_TAG) in deleted:
                client.delete_model_version(entry.name, entry.version)
        for run in list(_runs(model, experiment)):
            if run.data.tags.get(ID_TAG, "").partition(".")[0] in deleted:  # a trial's has a suffix
                artifacts = _artifacts(run, experiment)
                for item in artifacts.list_artifacts(None):
                    artifacts.delete_artifacts(item.path)
                if run.info.lifecycle_stage != LifecycleStage.DELETED:
                    client.delete_run(run.info.run_id)


def replace_text(model: StoredModel) -> None:
    """Overwrite the text in the model's runs, deleted ones too, with what the store has now."""
    from orchestrator.tracking.artifacts import SAMPLES_FILE, samples_table  # imports torch

    versions = {version.version: version for version in model.versions()}
    by_identity = {version.identity: version for version in versions.values()}
    inside = f"model/store/models/{model.name}/{VERSIONS}"
    with experiment_of(model) as experiment:
        for run in _runs(model, experiment):
            if not (version := by_identity.get(run.data.tags.get(ID_TAG, ""))):
                continue
            artifacts = _artifacts(run, experiment)
            _put(artifacts, SAMPLES_FILE, samples_table(version))
            for copy in artifacts.list_artifacts(inside):  # its own folder, and any ancestors'
                if part := versions.get(int(PurePosixPath(copy.path).name)):
                    _put(artifacts, f"{copy.path}/{MANIFEST}", part.dump())
                    for name in part.earlier_checksums.keys() & part.files.keys():
                        file = model.version_folder(part.version, name) / name
                        _put(artifacts, f"{copy.path}/{name}", file.read_bytes())


def _runs(model: StoredModel, experiment: Experiment) -> Iterator[Run]:
    client, token = experiment.client, None
    found = client.get_experiment_by_name(model.name)
    assert found
    while True:
        page = client.search_runs([found.experiment_id], "", ViewType.ALL, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _artifacts(run: Run, experiment: Experiment) -> ArtifactRepository:
    return get_artifact_repository(run.info.artifact_uri, experiment.client.tracking_uri)


def _put(artifacts: ArtifactRepository, name: str, content: bytes) -> None:
    if (location := urlsplit(artifacts.artifact_uri)).scheme == "file":
        # MLflow would write through a hard link, into the store's own file.
        write_atomically(Path(url2pathname(location.path), name), content)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder, _, base = name.rpartition("/")
        (file := Path(scratch, base)).write_bytes(content)
        artifacts.log_artifact(str(file), folder or None)
