"""One real run with Ray Train, Ray Tune and MLflow: interrupted, robbed of workers, and traced."""

import ipaddress
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import mlflow
import pandas as pd
import psutil
import pytest
import servers
import toy
from endpoint import eventually
from mlflow import MlflowClient

from orchestrator.episode.stopping import StopWhenBehind
from orchestrator.plan.settings import Training
from orchestrator.store.records import Point
from orchestrator.training.checkpoints import Checkpoints

TUNED = toy.CZECH | {"tune": {"b": [75], "learning_rate": [0.005, 2, 1e30]}}
TUNED["probe"] = {"max_steps": 30}


@pytest.fixture(scope="module")
def run(tmp_path_factory, users_environment):
    folder = tmp_path_factory.mktemp("ray")
    toy.write_corpus(folder / "data")
    plan = toy.write_plan(folder, toy.base(), TUNED)
    command = toy.command("run", plan, "--store", folder / "store")
    model, pipes = toy.stored(folder), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = users_environment | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}'}

    def await_checkpoint(process, kind, beyond=0):
        def reached():
            assert process.poll() is None, process.stderr.read()
            names = [name for name in model.checkpoints.names() if name.startswith(kind)]
            return names and Checkpoints(model.checkpoints / names[0]).step > beyond

        eventually(reached, 1200)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # if ignored, children ignore it too
    with subprocess.Popen(command, env=environment, text=True, **pipes) as first:
        await_checkpoint(first, "base")
        first.send_signal(signal.SIGINT)
        interrupted = SimpleNamespace(stderr=first.communicate(timeout=120)[1], code=first.wait())

    if shutil.which("strace"):
        calls = "trace=connect,bind,sendto,sendmsg"
        command = [
            *f"strace -f --seccomp-bpf -s0 -e {calls} -o".split(),
            folder / "calls",
            *command,
        ]
    with subprocess.Popen(command, env=environment, text=True, **pipes) as second:
        step = Checkpoints(model.checkpoints / model.checkpoints.names()[0]).step
        for kind, beyond, title in [
            ("base", step, "RayTrainWorker"),
            ("method", 0, "ImplicitFunc"),
        ]:
            await_checkpoint(second, kind, beyond)
            [worker] = servers.descendants(second.pid, title)
            worker.kill()
        done = subprocess.CompletedProcess(command, None, *second.communicate(timeout=900))
    assert second.returncode == 0, done.stderr
    uri = f"sqlite:///{folder / 'store' / 'mlflow.db'}"
    return SimpleNamespace(
        folder=folder, interrupted=interrupted, done=done, uri=uri, client=MlflowClient(uri, uri)
    )


def test_ctrl_c_ends_with_a_message(run):
    assert run.interrupted.code == 1
    assert run.interrupted.stderr.endswith("interrupted; the same command goes on from here\n")


def test_killed_workers_change_no_weight(run, fresh):
    assert "lost a worker; going on from step" in run.done.stderr
    calm = toy.run_here(fresh, toy.base(), TUNED | {"tune": {"b": [75]}})
    assert [v.files for v in toy.stored(run.folder).versions()] == [
        v.files for v in calm.versions()
    ]


def test_tune_keeps_the_winner_and_stops_the_rest(run):
    trials = toy.stored(run.folder).version(2).trials
    assert [trial.outcome for trial in trials] == ["chosen", "stopped", "diverged"]
    assert trials[1].curve[-1].step < trials[0].curve[-1].step == 120
    stages = [name.partition("-")[0] for name in toy.stored(run.folder).stages.folder.names()]
    assert (stages.count("probe"), stages.count("method")) == (1, 1)
    assert toy.stored(run.folder).checkpoints.size() == 0


def test_the_terminal_shows_tables_and_none_of_rays_logs(run):
    assert "Trials of czech" in run.done.stdout and "BLEU / chrF on test" in run.done.stdout
    assert all(line.startswith(("base: ", "czech: ")) for line in run.done.stderr.splitlines()), (
        run.done.stderr
    )


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on PATH")
def test_a_local_run_stays_on_loopback(run):
    calls = (run.folder / "calls").read_text()
    reached = re.findall(r'(?:connect|send\w+)\(.*(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls)
    addresses = {ipaddress.ip_address(found.removeprefix("::ffff:")) for found in reached}
    assert addresses and all(address.is_loopback for address in addresses), addresses


def test_mlflow_has_the_episode_with_its_trials(run):
    entry = run.client.get_model_version_by_alias("toy", "production")
    assert (int(entry.version), entry.tags["parent"], entry.tags["gate"]) == (2, "1", "passed")
    record, version = run.client.get_run(entry.run_id), toy.stored(run.folder).version(2)
    assert record.data.params["b"] == "75.0"
    assert (
        record.data.metrics["valid/bleu/en-cs"] == version.assessment.scores["valid"]["en-cs"].bleu
    )
    assert record.data.metrics["forgetting/bleu/en-de"] == 0
    assert "tok:13a" in record.data.tags["signature.bleu.en-cs"]
    assert len(run.client.get_metric_history(entry.run_id, "train/valid_loss")) == 10
    artifacts = {artifact.path for artifact in run.client.list_artifacts(entry.run_id)}
    assert artifacts == {"mask.png", "mask.safetensors", "samples.json", "model"}
    nested = f"tags.mlflow.parentRunId = '{entry.run_id}'"
    assert len(run.client.search_runs([record.info.experiment_id], nested)) == 3


def test_the_registered_version_loads_as_a_pyfunc(run, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", run.uri)
    model = mlflow.pyfunc.load_model("models:/toy@production")
    english, german = (toy.lines(run.folder, f"test.{code}")[:2] for code in ("en", "de"))
    assert model.predict(english, params={"source": "en", "target": "de"}) == german
    table = pd.DataFrame(
        {"text": [german[0], english[1]], "source": ["de", "en"], "target": ["en", "de"]}
    )
    assert model.predict(table) == [english[0], german[1]]


def test_the_alias_follows_a_rollback_and_nothing_is_logged_twice(run):
    store = ("--store", run.folder / "store")
    for command, expected in ((["rollback", "toy"], 1), (["promote", "toy@2"], 2)):
        assert toy.lingraft(*command, *store).returncode == 0
        assert int(run.client.get_model_version_by_alias("toy", "production").version) == expected
    assert (
        len(run.client.search_runs([run.client.get_experiment_by_name("toy").experiment_id])) == 5
    )


def test_nothing_of_ray_outlives_a_sigkill(tmp_path):
    script = "from orchestrator.runtime import *\nwith ray_session(): print('up'); signal.pause()"
    with servers.running([sys.executable, "-uc", script], log := tmp_path / "log") as driver:
        servers.wait_for(lambda: "up\n" in log.read_text(), driver, log)
        started = servers.descendants(driver.pid, "")
        assert servers.descendants(driver.pid, "RuntimeEnvAgent")
        driver.kill()
        driver.wait()  # or `running` would end its descendants, the watchdog among them

    def is_gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    assert eventually(lambda: all(map(is_gone, started)), 30)  # by themselves they take a minute


def test_the_processes_that_direct_a_job_import_no_torch():
    modules = ", ".join(f"orchestrator.cluster.{name}" for name in ("runner", "train_job"))
    script = f"import sys, {modules}; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_close_trial_is_not_stopped():
    def goes_on(index, step, loss):
        point = Point(
            step=step, train_loss=0, valid_loss=loss, learning_rate=0, tokens_per_second=0
        )
        return scheduler.observe(index, point)

    scheduler = StopWhenBehind(
        [*[Training(max_steps=100)] * 3, Training(max_steps=100, dropout=0.1)]
    )
    assert goes_on(0, 10, 2.0) and goes_on(0, 50, 1.0)
    assert goes_on(1, 10, 3.0) and goes_on(1, 50, 1.01)
    assert not goes_on(2, 50, 1.1)
    assert goes_on(3, 50, 1.1) and not goes_on(2, 60, 1.1)
