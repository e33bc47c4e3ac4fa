"""Starting or joining Ray, such that a local run stays on this machine.

Ray, MLflow and torch read their settings on import, so every package that imports Ray or MLflow
calls `keep_local` first.
"""

import gc
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError, LingraftError

_ALWAYS = {
    # How long an idle OpenMP thread spins before it sleeps. At the usual 300,000 it holds on to its
    # core while its partner waits for one, so that any other busy process stalls training.
    "GOMP_SPINCOUNT": "8000",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "RAY_AIR_NEW_OUTPUT": "0",  # Tune's newer console output ignores verbose=0
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}
_ON_ONE_MACHINE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds to loopback and skips address discovery
    "RAY_worker_niceness": "0",  # at Ray's 15, any busy process starves training
    # A raylet's first call finds its own object store not up yet, and by default sleeps a second.
    "RAY_raylet_client_connect_timeout_milliseconds": "50",
    "RAY_raylet_client_num_connect_attempts": "200",
}
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
_OBJECT_STORE_BYTES = 200 * 2**20  # weights travel through the store, not through Ray

# Kills the processes that its arguments name when its input ends. psutil knows a reused id.
_WATCHDOG = """
import contextlib, sys, psutil
def attempt(action, items):
    for item in items:
        with contextlib.suppress(psutil.Error):
            yield action(item)
watched = list(attempt(psutil.Process, map(int, sys.argv[1:])))
sys.stdin.read()
list(attempt(psutil.Process.kill, watched))
"""


def keep_local() -> None:
    """Turn off telemetry, outside look-ups, long spinning and niceness, unless the user chose."""
    for name, value in (_ALWAYS | ({} if cluster_address() else _ON_ONE_MACHINE)).items():
        os.environ.setdefault(name, value)


def cluster_address() -> str | None:
    address = os.environ.get("RAY_ADDRESS")
    return address if address and address != "local" else None


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@contextmanager
def quick_imports() -> Iterator[None]:
    """Pause the garbage collector for large imports, which make many objects and no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def ray_session(metrics_port: int | None = None, cpus: int | None = None) -> Iterator[None]:
    """Join the cluster at `RAY_ADDRESS`, or run a private Ray until the block ends.

    `metrics_port` and `cpus` are for a private Ray, which by default has any port and every core.
    """
    keep_local()
    import ray

    if ray.is_initialized():
        yield
        return
    warnings.filterwarnings("ignore", module=r"ray\.")
    on_termination = signal.getsignal(signal.SIGTERM)
    with tempfile.TemporaryDirectory(prefix="lingraft-") as home, ExitStack() as stack:
        try:
            if address := cluster_address():
                _join(address)
            else:
                with _private_home(Path(home)):
                    _start(metrics_port, cpus)
                stack.enter_context(_watchdog())
            with suppress(ValueError):  # outside the main thread, where Ray has set none
                signal.signal(signal.SIGTERM, on_termination)  # Ray's own handler reports a crash
            yield
        finally:
            ray.shutdown()


def _join(address: str) -> None:
    import ray

    if address.startswith(("http://", "https://")):
        raise InputError(
            f"RAY_ADDRESS={address} names Ray's dashboard, which only takes jobs; set it to the "
            "head's host and port, such as 127.0.0.1:6379, or use `ray job submit`"
        )
    host, _, port = address.rpartition(":")
    try:
        if port.isdecimal() and "/" not in host:  # Ray would try a dead head for 15 minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=20).close()
        ray.init(address, **_QUIET)
    except Exception as error:
        raise LingraftError(
            f"cannot join Ray at RAY_ADDRESS={address}: {error}; set it to the host and port of "
            "a running head, or unset it to work on this machine"
        ) from error


def _start(metrics_port: int | None, cpus: int | None) -> None:
    import ray

    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    try:
        ray.init(
            "local",
            num_cpus=cpus,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            _metrics_export_port=metrics_port,
            **_QUIET,
        )
    except Exception as error:  # Ray's timeout is a bare Exception
        raise LingraftError(
            f"Ray did not start ({error}); if the machine is busy, run the command again when "
            "it is less so, and else read Ray's logs, by default in /tmp/ray/session_latest/logs"
        ) from error


def _watchdog() -> subprocess.Popen[bytes]:
    """A process that ends the agents of our raylet as soon as this one has gone.

    After a SIGKILL the kernel ends the raylet and Ray's head. The raylet's agents then spend a
    minute trying to tell the head so.
    """
    import psutil

    raylets = [child for child in psutil.Process().children() if child.name() == "raylet"]
    ids = [str(agent.pid) for raylet in raylets for agent in raylet.children()]
    command = [sys.executable, "-P", "-c", _WATCHDOG, *ids]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)


@contextmanager
def _private_home(home: Path) -> Iterator[None]:
    """Have processes started in the block see a home folder that holds a cluster config.

    Without that file Ray's head asks cloud metadata addresses where it runs, even with usage
    statistics off. The rest of the real home is linked in, for caches and credentials.
    """
    real = Path.home()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with suppress(OSError):  # what workers download and convert must outlast the run
        (real / ".cache").mkdir(exist_ok=True)
    for entry in real.glob(".*"):
        (home / entry.name).symlink_to(entry)
    # CUDA makes this folder when it first compiles a kernel, and it must outlast the run.
    os.environ.setdefault("CUDA_CACHE_PATH", str(real / ".nv" / "ComputeCache"))
    os.environ["HOME"] = str(home)
    try:
        yield
    finally:
        os.environ["HOME"] = str(real)
