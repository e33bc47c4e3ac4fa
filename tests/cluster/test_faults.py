"""Runs that are killed or starved, and the same command after them."""

import errno
import itertools
import multiprocessing
import resource
import signal

import pytest
import servers
import toy
from mlflow import MlflowClient
from toy import corpus

from orchestrator.controller import release
from orchestrator.corpora import profiles
from orchestrator.episode import prepare
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.methods.bvp import Bvp
from orchestrator.operations.recording import record
from orchestrator.operations.reporter import Reporter
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version
from orchestrator.store.stages import Stage
from orchestrator.tracking.experiment import tracking_uri
from orchestrator.training.checkpoints import CheckpointWriter
from orchestrator.training.trainer import Trainer

BASE = toy.base(steps=20) | {"corpora": [corpus("en", "de", ["train", "valid"])]}
BASE["training"] |= {"dropout": 0.1, "validate_every": 5}
CZECH = toy.episode("czech", corpus("en", "cs", ["train", "valid"]), steps=8, tune={"b": [5, 50]})
CZECH["training"] |= {"dropout": 0.1, "validate_every": 4}

# The fork server does not see this folder, so it cannot import this module itself.
PRELOADED = [
    "orchestrator.operations.running",
    "orchestrator.episode.jobs",
    "orchestrator.tracking.mirror",
    "transformers.models.m2m_100.modeling_m2m_100",
]

# Each run dies on that call of that function, and the next takes over.
DEATHS = [
    (prepare, "write_tokens", 1),  # tokenising
    (Trainer, "step", 13),  # the base
    (Evaluator, "score", 2),  # scoring it
    (Version, "write", 1),  # storing it
    (release, "judge", 1),  # before the gate
    (StoredModel, "move_production", 1),  # before its promotion
    (MlflowClient, "create_model_version", 1),  # recording it
    (Trainer, "step", 6),  # the probe
    (Bvp, "setup", 2),  # the masks
    (Trainer, "step", 14),  # the second trial
    (StoredModel, "move_production", 1),
]


def run(folder, death=None):
    """In a process of its own. Lists each step that it takes and each stage that it finishes."""

    def spy(owner, name, before):
        real = getattr(owner, name)
        setattr(owner, name, lambda *args, **more: (before(*args), real(*args, **more))[1])

    def note(line):
        with (folder / "work").open("a") as file:
            print(line, file=file)

    def count_down(*_):
        if next(calls) == fatal:
            signal.raise_signal(signal.SIGKILL)

    # Checkpoints are written at once, so that it is known which one a death comes after.
    CheckpointWriter.save = lambda self, checkpoint: self._checkpoints.save(checkpoint)
    spy(Trainer, "step", lambda *_: note("step"))
    spy(Stage, "building", lambda stage: note(stage.name))
    if death:
        (owner, name, fatal), calls = DEATHS[death - 1], itertools.count(1)
        spy(owner, name, count_down)
    model = toy.stored(folder)
    toy.run_here(folder, BASE, CZECH, model=model, announce=lambda *_: record(model, Reporter()))


def outcome_of(target, *arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=target, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def test_a_run_that_is_killed_in_every_kind_of_stage_ends_as_an_undisturbed_one(tmp_path):
    calm, rough = tmp_path / "calm", tmp_path / "rough"
    for folder in (calm, rough):
        toy.write_corpus(folder / "data")
    assert outcome_of(run, calm) == 0
    for death in range(1, len(DEATHS) + 1):
        assert outcome_of(run, rough, death) == -signal.SIGKILL, DEATHS[death - 1]
    assert outcome_of(run, rough) == 0

    model = toy.stored(rough)
    assert [v.files for v in model.versions()] == [v.files for v in toy.stored(calm).versions()]
    assert (model.promotions().stack, model.checkpoints.names()) == ([1, 2], [])
    expected, done = (sorted((folder / "work").read_text().split()) for folder in (calm, rough))
    for line in expected:
        done.remove(line)
    # Beyond that: the data stage that was cut off, and the steps after each last checkpoint.
    assert [line.partition("-")[0] for line in done] == ["data", *["step"] * (2 + 1 + 1)]
    client = MlflowClient(uri := tracking_uri(model.store), uri)
    runs = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    assert (len(runs), len(client.search_model_versions())) == (4, 2)


def run_out_of_space(folder):
    profiles.stock_model()  # py3langid unpacks it through a temporary file
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    with pytest.raises(OSError, match=r"optimizer\.safetensors") as failure:
        toy.run_here(folder, toy.base(), toy.CZECH, toy.episode("greek", corpus("en", "el")))
    assert failure.value.errno == errno.EFBIG


def test_a_checkpoint_that_does_not_fit_is_named_and_leaves_nothing_behind(project):
    assert outcome_of(run_out_of_space, project) == 0
    model = toy.stored(project)
    assert (len(model.overlay_folders(model.production())), model.checkpoints.size()) == (2, 0)


def test_mlflow_catches_up_after_an_outage(project, monkeypatch, caplog):
    model = toy.stored(project)
    with monkeypatch.context() as outage:
        outage.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{servers.free_ports(1)[0]}")
        outage.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        greek = toy.episode("greek", corpus("en", "el"), steps=2)
        toy.run_here(
            project, toy.base(), toy.CZECH, greek, announce=lambda *_: record(model, Reporter())
        )
    assert model.production() == 3 and "MLflow was not updated" in caplog.text
    record(model, Reporter())
    client = MlflowClient(uri := tracking_uri(model.store), uri)
    assert int(client.get_model_version_by_alias("toy", "production").version) == 3
