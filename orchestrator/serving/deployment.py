"""Runs the API as a Ray Serve application."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from fastapi import FastAPI
from ray import serve

from orchestrator.errors import InputError, LingraftError
from orchestrator.runtime import cluster_address, ray_session
from orchestrator.serving.api import create_api
from orchestrator.serving.live import LiveVersion
from orchestrator.store.models import StoredModel

HOST = "127.0.0.1"
_MAX_THREADS = 4


# The replica reserves no CPU, so that an episode can run beside it on a small cluster.
@serve.deployment(ray_actor_options={"num_cpus": 0}, graceful_shutdown_wait_loop_s=0.2)
@serve.ingress()
class Endpoint:
    def __init__(self, model: StoredModel, pinned: int | None) -> None:
        torch.set_num_threads(min(_MAX_THREADS, os.cpu_count() or 1))
        self._api = create_api(model.name, LiveVersion(model, pinned))

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api


@contextmanager
def serving(model: StoredModel, pinned: int | None, port: int) -> Iterator[str]:
    """Serve until the block ends, and give it the URL. Port 0 takes any free port."""
    model.lineage(model.resolve(pinned))
    port = _free_port(port)
    with ray_session():
        logging.getLogger("ray.serve").setLevel(logging.ERROR)
        serve.start(http_options={"host": HOST, "port": port})
        try:
            serve.run(Endpoint.bind(model, pinned), name=model.name)  # type: ignore[attr-defined]
        except RuntimeError as error:
            raise LingraftError(f"Ray Serve could not start {model.name}: {error}") from error
        try:
            yield f"http://{HOST}:{port}"
        finally:
            serve.delete(model.name)
            if cluster_address() and not serve.status().applications:
                serve.shutdown()  # frees the port on a cluster that outlives us


def _free_port(port: int) -> int:
    try:
        with socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(
            f"cannot listen on port {port} ({reason}); choose one with --port"
        ) from None
