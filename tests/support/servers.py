"""Real servers on loopback: S3, MLflow, Prometheus and Ray."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import yaml
from endpoint import RAY_TOKEN, eventually, free_ports

ROOT = Path(__file__).parents[2]
RAY = [sys.executable, "-m", "ray.scripts.scripts"]
# Ray lets a second node join only where it may look up this machine's outside address.
RAY_ON_LOOPBACK = [
    *(sys.executable, "-c"),
    "from ray.scripts import scripts; scripts.ray_constants.ENABLE_RAY_CLUSTER = True; "
    "scripts.services.get_node_ip_address = lambda *_: '127.0.0.1'; scripts.main()",
]
S3_KEY, S3_SECRET = "test-key", "test-secret"


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=10):
        return True
    return False


def descendants(pid, title):
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [process] if title in "".join(process.cmdline()[:1]) else []
    return found


@contextmanager
def running(command, log, **environment):
    """At the end the process and its descendants are killed, by their ids."""
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdout=output,
            stderr=output,
        )
    try:
        yield process
    finally:
        for member in [*descendants(process.pid, ""), process] if process.poll() is None else ():
            with suppress(psutil.Error):
                member.kill()
        process.wait()


def wait_for(condition, process, log):
    eventually(lambda: process.poll() is not None or condition(), 300)
    assert process.poll() is None, log.read_text()


@contextmanager
def s3(folder):
    """SeaweedFS if it is on PATH, or else moto."""
    port, *others = free_ports(8)
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", port]
    if shutil.which("weed"):
        keys = [{"accessKey": S3_KEY, "secretKey": S3_SECRET}]
        user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        parts = [f"{p}.port{g}" for p in ("s3", "master", "volume", "filer") for g in ("", ".grpc")]
        command = [
            *"weed server -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.port.iceberg=0".split(),
            *"-master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=1000".split(),
            *(f"-{part}={number}" for part, number in zip(parts, [port, *others], strict=True)),
            *(f"-dir={folder}", f"-s3.config={folder / 's3.json'}"),
        ]
    url, log = f"http://127.0.0.1:{port}", folder / "log"
    with running(command, log) as process:
        wait_for(lambda: answers(f"{url}/status") or answers(url), process, log)
        yield url


@contextmanager
def mlflow(folder, artifacts):
    """Yields before the server is up, which takes longer than anything else here."""
    [port] = free_ports(1)
    command = [
        *(sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port),
        *("--workers", 1, "--artifacts-destination", artifacts),
        *("--backend-store-uri", f"sqlite:///{folder / 'mlflow.db'}"),
    ]
    with running(command, folder / "mlflow.log", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def prometheus(folder, cluster):
    """With the shipped configuration, pointed at this cluster and scraping more often."""
    config = yaml.safe_load((ROOT / "dashboards" / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "2s"
    [job] = config["scrape_configs"]
    (folder / "token").write_text(RAY_TOKEN)
    job["authorization"]["credentials_file"] = str(folder / "token")
    [discovery] = job["file_sd_configs"]
    discovery["files"] = [str(cluster.scratch / Path(discovery["files"][0]).name)]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(ROOT / "dashboards" / "alerts.yml", folder)
    [port] = free_ports(1)
    command = [
        *("prometheus", f"--web.listen-address=127.0.0.1:{port}"),
        *(f"--config.file={folder / 'prometheus.yml'}", f"--storage.tsdb.path={folder / 'tsdb'}"),
    ]
    with running(command, folder / "prometheus.log"):
        yield f"http://127.0.0.1:{port}"


class Cluster(ExitStack):
    """`ray start`, with a home folder and so a cache of its own for each node."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))  # short, for sockets
        self.port, self.jobs_port = free_ports(2)
        self.address = f"127.0.0.1:{self.port}"

    def start_head(self, *options, **environment):
        client, autoscaler, dashboard = free_ports(3)
        return self._start(
            "head",
            *("--head", "--port", self.port, "--dashboard-port", self.jobs_port, "--num-cpus", 0),
            *("--ray-client-server-port", client, "--temp-dir", self.scratch, *options),
            AUTOSCALER_METRIC_PORT=autoscaler,
            DASHBOARD_METRIC_PORT=dashboard,
            **environment,
        )

    def start_node(self, name, *options, **environment):
        """In one scratch folder, a node would delete the job's files from under the head."""
        own = ("--temp-dir", self.scratch / name)
        return self._start(name, "--address", self.address, *own, *options, **environment)

    def _start(self, name, *options, **environment):
        home, [agent] = self.folder / name, free_ports(1)
        home.mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks which cloud this is
        command = [
            *(*RAY_ON_LOOPBACK, "start", "--block", "--disable-usage-stats", *options),
            *("--node-ip-address", "127.0.0.1", "--dashboard-agent-listen-port", agent),
            *("--min-worker-port", 0, "--max-worker-port", 0, "--object-store-memory", 10**8),
        ]
        own = {"HOME": home, "XDG_CACHE_HOME": home / "cache", "RAY_AUTH_TOKEN": RAY_TOKEN}
        own["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        own["PYTHONUNBUFFERED"] = 1
        process = self.enter_context(running(command, log := home / "log", **own, **environment))
        wait_for(lambda: "Ray runtime started" in log.read_text(), process, log)
        return process
