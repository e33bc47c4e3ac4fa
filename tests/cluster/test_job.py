"""A plan through `ray job submit`, with S3, an MLflow server, Prometheus and two nodes."""

import json
import os
import shutil
import subprocess
import urllib.parse
import urllib.request
from types import SimpleNamespace

import endpoint
import pytest
import servers
import toy
from endpoint import eventually
from mlflow import MlflowClient, pyfunc

from orchestrator.store.models import Store

PANELS = [
    pytest.param(target["expr"], id=f"{panel['title']} {target['refId']}")
    for file in sorted((servers.ROOT / "dashboards" / "grafana").glob("*.json"))
    for panel in json.loads(file.read_text())["panels"]
    for target in panel["targets"]
]


@pytest.fixture(scope="module")
def job(tmp_path_factory, buckets, trained):
    folder, bucket, [port] = tmp_path_factory.mktemp("job"), buckets(), servers.free_ports(1)
    toy.write_corpus(folder / "data")
    toy.upload(folder / "data", Store.at(f"{bucket}/data").root)
    toy.upload(trained / "store", Store.at(f"{bucket}/store").root)
    work = folder / "work"
    shutil.copytree(servers.ROOT / "jobs", work / "jobs")
    plan = toy.write_plan(
        work,
        toy.base(),
        toy.CZECH,
        toy.episode("greek", toy.corpus("en", "el"), steps=60, tune={"b": [50, 75]}),
        resources={
            "training": {"workers": 2, "cpus": 1, "pool": "spot"},
            "trials": {"workers": 2},
            "fsdp": True,
        },
        serve={"port": port},
    )
    plan.write_text(plan.read_text().replace(" data/", f" {bucket}/data/"))

    with servers.Cluster(folder) as cluster:
        mlflow = cluster.enter_context(servers.mlflow(folder, f"{bucket}/mlflow"))
        quick = {"RAY_metrics_report_interval_ms": 2000}
        head = cluster.start_head(
            LINGRAFT_STORE=f"{bucket}/store", MLFLOW_TRACKING_URI=mlflow, **quick
        )
        node = cluster.start_node("node", "--num-cpus", 4, "--resources", '{"spot": 1}', **quick)
        prometheus = shutil.which("prometheus") and cluster.enter_context(
            servers.prometheus(folder, cluster)
        )
        eventually(lambda: servers.answers(f"{mlflow}/health"))

        def submit(*arguments):
            return subprocess.run(
                [
                    *(*servers.RAY, "job", "submit", "--working-dir", "."),
                    *("--address", f"http://127.0.0.1:{cluster.jobs_port}"),
                    *("--", "python", "jobs/run_plan.py", "plan.yaml", *arguments),
                ],
                cwd=work,
                env=os.environ | {"RAY_AUTH_TOKEN": endpoint.RAY_TOKEN},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=1200,
            )

        done = submit()
        assert done.returncode == 0, done.stdout
        yield SimpleNamespace(
            folder=folder,
            bucket=bucket,
            nodes=[head, node],
            submit=submit,
            address=cluster.address,
            mlflow=MlflowClient(mlflow, mlflow),
            prometheus=prometheus,
            server=endpoint.Server(folder, None, f"http://127.0.0.1:{port}", None),
        )


def test_the_endpoint_translates_after_the_job_has_ended(job):
    version = Store.at(f"{job.bucket}/store").model("toy").version(3)
    scored = next(sample for sample in version.assessment.samples if sample.direction == "en-el")
    answer = job.server.translate(scored.source, target="el")
    assert (answer["version"], answer["translatedText"]) == (3, scored.output)
    assert set(scored.output.split()) & set(toy.WORDS["el"])


def test_the_worker_node_fetched_its_inputs_itself(job):
    assert list((job.folder / "node" / "cache").glob("**/versions/1/*/weights.safetensors"))


def test_the_mlflow_server_has_the_record_with_its_artifacts_on_s3(job):
    entry = job.mlflow.get_model_version_by_alias("toy", "production")
    assert int(entry.version) == 3
    assert "mask.png" in [artifact.path for artifact in job.mlflow.list_artifacts(entry.run_id)]
    assert Store.at(f"{job.bucket}/mlflow").root.size() > 0


def test_a_version_on_the_server_loads_with_its_ancestors(job, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", job.mlflow.tracking_uri)
    model = pyfunc.load_model("models:/toy/3")
    english, czech = (toy.lines(job.folder, f"test.{code}")[:1] for code in ("en", "cs"))
    assert model.predict(english, params={"source": "en", "target": "cs"}) == czech


def test_doctor_asks_the_nodes_and_explains_mlflows_host_check(job):
    refused = job.mlflow.tracking_uri.replace("127.0.0.1", "127.1")  # the same address
    settings = {"MLFLOW_TRACKING_URI": refused, "no_proxy": "127.1,127.0.0.1"}
    settings |= {"RAY_ADDRESS": job.address, "RAY_AUTH_TOKEN": endpoint.RAY_TOKEN}
    command = toy.command("doctor", "--store", f"{job.bucket}/store")
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    records, node = done.stdout.split("Node 127.0.0.1, without a GPU")
    assert "start it with --allowed-hosts 127.1:" in records and "found 1 fault" in done.stderr
    assert "can be read and written" in node and "translates here" in node


def test_the_same_job_again_trains_nothing_and_keeps_the_replica(job):
    def replicas():
        return [p.pid for n in job.nodes for p in servers.descendants(n.pid, "ServeReplica")]

    before, done = replicas(), job.submit()
    assert done.returncode == 0 and "toy@3 is done already" in done.stdout, done.stdout
    assert replicas() == before != []


def test_a_store_that_would_vanish_with_the_job_is_refused(job):
    assert "which Ray deletes" in job.submit("--store", "store").stdout


@pytest.mark.prometheus
@pytest.mark.parametrize("query", PANELS)
def test_a_panel_shows_something(job, query):
    for variable, value in {"$model": "toy", "$__range": "1h", "$__rate_interval": "1m"}.items():
        query = query.replace(variable, value)
    arguments = urllib.parse.urlencode({"query": f"last_over_time((({query}) >= 0)[1h:2s])"})

    def series():
        job.server.translate("dog")
        assert job.server.ask("/translate", {"q": "dog", "source": "en", "target": "xx"})[0] == 400
        with urllib.request.urlopen(f"{job.prometheus}/api/v1/query?{arguments}") as answer:
            return json.load(answer)["data"]["result"]

    assert eventually(series, 40)


@pytest.mark.prometheus
def test_prometheus_evaluates_the_alerts(job):
    with urllib.request.urlopen(f"{job.prometheus}/api/v1/rules") as answer:
        [group] = json.load(answer)["data"]["groups"]
    assert {(regularizer["health"], regularizer["state"]) for regularizer in group["rules"]} == {
        ("ok", "inactive")
    }
