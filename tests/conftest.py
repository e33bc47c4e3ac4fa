import os
import shutil
import tempfile
import uuid
from pathlib import Path

import endpoint
import pytest
import servers
import torch
import toy
from simulated_gpu import real_gpu, simulated_gpu

from orchestrator import GateRefusal
from orchestrator.runtime import keep_local

for name in ("LINGRAFT_STORE", "LINGRAFT_API_KEYS", "MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)
os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
CONVERSIONS = tempfile.TemporaryDirectory(prefix="lingraft-tests-", ignore_cleanup_errors=True)
os.environ.update(
    LINGRAFT_CONVERSIONS=CONVERSIONS.name,
    AWS_ACCESS_KEY_ID=servers.S3_KEY,
    AWS_SECRET_ACCESS_KEY=servers.S3_SECRET,
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:1",  # until the S3 server runs
    OMP_NUM_THREADS="1",  # test files run side by side
    OMP_WAIT_POLICY="passive",
    GOMP_SPINCOUNT="0",
    RAY_worker_niceness="0",  # or the other test file would starve them
)
torch.set_num_threads(1)
UNPREPARED_ENVIRONMENT = dict(os.environ)
keep_local()

NEEDS = {
    "cuda": (torch.cuda.is_available(), "torch finds no CUDA device"),
    "browser": (shutil.which("chromium"), "chromium is not on PATH"),
    "prometheus": (shutil.which("prometheus"), "prometheus is not on PATH"),
    "hub": (os.environ.get("LINGRAFT_TEST_HUB"), "LINGRAFT_TEST_HUB is not set"),
    "corpora": (os.environ.get("LINGRAFT_TEST_CORPORA"), "LINGRAFT_TEST_CORPORA is not set"),
}


SLOWEST = {"test_job", "test_ray", "test_pretrained", "test_serving"}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in SLOWEST)  # so that none runs alone at the end
    for item in items:
        for marker, (available, reason) in NEEDS.items():
            if not available and item.get_closest_marker(marker):
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(scope="session")
def users_environment():
    """Without the settings that keep Ray local, which the product must make itself."""
    return UNPREPARED_ENVIRONMENT


@pytest.fixture(params=[simulated_gpu, pytest.param(real_gpu, marks=pytest.mark.cuda)])
def gpu(request):
    """A context in which the product runs on a GPU. Its `waits` are the synchronisations."""
    return request.param


@pytest.fixture(scope="session")
def corpora():
    return Path(os.environ["LINGRAFT_TEST_CORPORA"])


@pytest.fixture(scope="session")
def buckets(tmp_path_factory):
    """Makes an empty bucket on a real S3 server, and returns its URL."""
    import boto3  # the tests for a GPU run without it

    def make():
        boto3.Session().client("s3").create_bucket(Bucket=(name := uuid.uuid4().hex))
        return f"s3://{name}"

    with servers.s3(tmp_path_factory.mktemp("s3")) as url:
        os.environ["AWS_ENDPOINT_URL"] = url
        yield make


@pytest.fixture
def bucket(buckets, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return buckets()


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A project with a base (en, de, fr) and a Czech episode. Not to be changed."""
    folder = tmp_path_factory.mktemp("trained")
    toy.write_corpus(folder / "data")
    toy.run_here(folder, toy.base(), toy.CZECH)
    return folder


@pytest.fixture
def project(trained, tmp_path):
    """A copy of `trained` for one test."""
    return shutil.copytree(trained, tmp_path / "project")


@pytest.fixture
def backwards(project):
    """Czech with its words in reverse, which pulls against all that the base has learned."""
    for name in ("train.cs", "valid.cs", "test.cs"):
        lines = (" ".join(reversed(line.split())) for line in toy.lines(project, name))
        (project / "data" / name).write_text("\n".join(lines), "utf-8")
    return project


@pytest.fixture
def fresh(tmp_path):
    """The toy corpus, and no store."""
    toy.write_corpus(tmp_path / "data")
    return tmp_path


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    """Serves version 2. Version 3 is sound but refused, and holds markup where users' text goes."""
    folder = shutil.copytree(trained, tmp_path_factory.mktemp("served") / "project")
    path = folder / "data" / "valid.el"
    path.write_text(f"{toy.MARKUP} {path.read_text('utf-8')}", "utf-8")
    misaligned = sorted(toy.lines(folder, "train.el"))
    (folder / "data" / "train.el").write_text("\n".join(misaligned), "utf-8")
    greek = toy.episode("greek", toy.corpus("en", "el"), steps=30, tune={"b": [5, 50]})
    with pytest.raises(GateRefusal):
        toy.run_here(folder, toy.base(), toy.CZECH, greek, gate={"min_bleu": 60})
    with endpoint.serve(folder, "toy", "--suggestions") as running:
        yield running
