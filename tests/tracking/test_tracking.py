"""The record in MLflow, in the store's own database."""

import shutil
from datetime import timedelta

import pytest
import toy
from mlflow import MlflowClient, pyfunc
from mlflow.artifacts import download_artifacts
from mlflow.cli import gc

from orchestrator.cli.app import main
from orchestrator.errors import LingraftError
from orchestrator.store.garbage import room
from orchestrator.store.models import Store
from orchestrator.store.records import Forgetting, GeneralLoss
from orchestrator.tracking.experiment import tracking_uri
from orchestrator.tracking.mirror import mirror
from orchestrator.tracking.moving import follow_move


@pytest.fixture(scope="module")
def recorded(trained, tmp_path_factory):
    """A project that was mirrored in one folder and then moved to another."""
    folder = tmp_path_factory.mktemp("recorded")
    mirror(toy.stored(shutil.copytree(trained, folder / "before")))
    return (folder / "before").rename(folder / "after")


@pytest.fixture
def model(recorded, tmp_path, monkeypatch):
    model = toy.stored(shutil.copytree(recorded, tmp_path / "a b%"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(model.store))
    mirror(model)
    return model


@pytest.fixture
def client(model):
    return MlflowClient(uri := tracking_uri(model.store), uri)


def production_run(client):
    return client.get_run(client.get_model_version_by_alias("toy", "production").run_id)


def assert_production_translates(trained, uri="models:/toy@production"):
    loaded = pyfunc.load_model(uri)
    english, czech = (toy.lines(trained, f"test.{code}")[:2] for code in ("en", "cs"))
    assert loaded.predict(english, params={"source": "en", "target": "cs"}) == czech
    return loaded


def test_a_moved_store_keeps_its_artifacts_and_its_models(client, model, trained):
    run = production_run(client).info
    assert run.artifact_uri.startswith(model.store.root.uri)
    assert "mask.png" in [artifact.path for artifact in client.list_artifacts(run.run_id)]
    outputs = assert_production_translates(trained).metadata.get_output_schema()
    assert [kind.name for kind in outputs.input_types()] == ["string"]
    assert len(client.search_model_versions()) == 2


def test_a_database_with_other_tables_is_named(tmp_path):
    with pytest.raises(LingraftError, match=r"mlflow\.db: no such table.*constraints\.txt"):
        follow_move(tmp_path / "mlflow.db", Store.at(tmp_path).root / "mlflow-artifacts")


def test_mlflow_holds_the_base_once(model):
    assert len(list(model.store.path.glob("mlflow-artifacts/**/weights.safetensors"))) == 1
    assert room(model)["mlflow"] < 1.25 * room(model)["versions"]


def test_a_local_mlflow_shares_the_stores_files(project):
    mirror(model := toy.stored(project))
    [logged] = model.store.path.glob("mlflow-artifacts/**/weights.safetensors")
    assert logged.samefile(model.version_folder(1) / logged.name)
    assert room(model)["mlflow"] < logged.stat().st_size


def test_a_whole_model_loads_without_mlflows_other_models(project, trained, tmp_path, monkeypatch):
    model = toy.stored(project)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(model.store))
    monkeypatch.setenv("LINGRAFT_MLFLOW_WHOLE_MODELS", "1")
    mirror(model)
    copy = download_artifacts("models:/toy@production", dst_path=str(tmp_path / "copy"))
    shutil.rmtree(model.store.path / "mlflow-artifacts")
    assert_production_translates(trained, copy)


def test_a_run_lasts_as_long_as_its_episode_took(client, model):
    version, run = model.version(2), production_run(client).info
    took = (version.created - version.started) / timedelta(milliseconds=1)
    assert took > 1000 * version.seconds > 0
    assert run.end_time - run.start_time == pytest.approx(took, abs=1)
    [trial] = client.search_runs([run.experiment_id], f"tags.mlflow.parentRunId = '{run.run_id}'")
    trained_for = 1000 * sum(point.seconds for point in version.trials[0].curve)
    assert trial.info.end_time - trial.info.start_time == pytest.approx(trained_for, abs=1)


def test_a_gain_is_shown_as_a_gain_beside_the_parents_score(client, model):
    """Also in a run that an earlier release logged, which lacks the tag."""
    czech, gain = model.manifest(2), Forgetting(bleu=-20, changed_lines=30, p_value=1)
    general = GeneralLoss(version=1, sentences=300, changed_lines=9, loss=1.5, worse=[])
    assessment = czech.assessment.changed(forgetting={"en-cs": gain}, general={"en-cs": general})
    czech.changed(assessment=assessment).write(model.folder / "versions" / "2" / "version.json")
    client.delete_model_version_tag("toy", "2", "lingraft.changes")
    mirror(model)
    metrics = production_run(client).data.metrics
    assert metrics["valid/parent_bleu/en-cs"] == metrics["valid/bleu/en-cs"] - 20
    assert (metrics["valid/bleu_change/en-cs"], metrics["forgetting/bleu/en-cs"]) == (20, 0)
    assert metrics["general/estimated_chrf_change/en-cs"] == -1.5
    assert "valid/parent_chrf/en-cs" not in metrics


def test_the_link_opens_the_table_of_runs(client, model, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["mlflow", "toy", "--store", str(model.store.root)])
    experiment = client.get_experiment_by_name("toy")
    link = f"/#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning\n"
    assert capsys.readouterr().out.endswith(link)
    assert experiment.tags["mlflow.experimentKind"] == "custom_model_development"


@pytest.mark.parametrize("for_good", [False, True])
@pytest.mark.parametrize("deleted", ["experiment", "base"])
def test_what_was_deleted_comes_back(client, model, trained, deleted, for_good):
    base = client.get_run(client.get_model_version("toy", "1").run_id).info
    if deleted == "experiment":
        client.delete_experiment(base.experiment_id)
    else:
        [trial] = client.search_runs([base.experiment_id], "tags.outcome = 'chosen'")
        client.delete_run(trial.info.run_id)
        client.delete_run(base.run_id)
    if for_good:
        gc(["--backend-store-uri", client.tracking_uri], standalone_mode=False)
    model.set_verdict(1, model.verdict(1).changed(passed=False))
    mirror(model)
    runs = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    gates = {run.data.tags.get("version"): run.data.tags.get("gate") for run in runs}
    assert gates == {"1": "refused", "2": "refused", None: None}  # 2 includes 1, and has a trial
    assert len(runs) == 3
    assert len(client.search_model_versions()) == 2
    assert_production_translates(trained)


def test_a_shared_registry_loses_nothing_that_another_server_tracks(
    client, model, trained, tmp_path, monkeypatch
):
    client.set_registered_model_alias("toy", "champion", "2")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", client.tracking_uri)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/other.db")
    for _ in range(2):
        mirror(model)
    assert sorted(int(entry.version) for entry in client.search_model_versions()) == [1, 2, 3, 4]
    assert client.get_registered_model("toy").aliases == {"champion": 2, "production": 4}
    assert_production_translates(trained)
