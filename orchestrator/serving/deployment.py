"""Runs the API as a Ray Serve application."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import ray
import torch
from fastapi import FastAPI
from ray import serve

from orchestrator.errors import InputError, LingraftError
from orchestrator.runtime import cluster_address, ray_session
from orchestrator.serving.api import create_api
from orchestrator.serving.batcher import MAX_WAITING
from orchestrator.serving.live import LiveModel
from orchestrator.serving.options import THREADS, Options
from orchestrator.serving.service import Service
from orchestrator.store.models import StoredModel

_REQUESTS_PER_REPLICA = 16  # waiting on average, above which another replica starts


@serve.deployment(
    # Far above the replica's own queue, whose refusal is quick and in the protocol's shape.
    max_ongoing_requests=8 * MAX_WAITING,
    max_queued_requests=8 * MAX_WAITING,
    health_check_period_s=2,
    graceful_shutdown_timeout_s=300,
    graceful_shutdown_wait_loop_s=0.2,
    logging_config={"enable_access_log": False},  # a query string holds text and keys
)
@serve.ingress()
class Endpoint:
    def __init__(self, model: StoredModel, fixed: int | None, options: Options) -> None:
        torch.set_num_threads(min(THREADS, os.cpu_count() or 1))
        if not options.gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = (
                ""  # Ray shows an actor GPUs that it did not ask for
            )
        self._service = Service(LiveModel(model, fixed, options.memory))
        self._api = create_api(self._service, options)

    def check_health(self) -> None:
        if not self._service.batcher.thread.is_alive():
            raise RuntimeError("the translating thread has ended")

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api


@contextmanager
def serving(model: StoredModel, fixed: int | None, options: Options) -> Iterator[str]:
    """Serve until the block ends, and give it the URL."""
    model.lineage(model.resolve(fixed))
    port = _free_port(options.host, options.port)
    with ray_session(options.metrics_port):
        if options.gpus and not cluster_address() and "GPU" not in ray.cluster_resources():
            raise InputError("this machine has no GPU; leave --gpus out")
        logging.getLogger("ray.serve").setLevel(logging.ERROR)
        if serve.status().proxies:  # Serve would keep its address, whatever we ask for
            raise LingraftError(
                "Ray Serve is running on this cluster already; stop it, or use another cluster"
            )
        serve.start(
            http_options={"host": options.host, "port": port},
            logging_config={"enable_access_log": False},
        )
        deployment = Endpoint.options(  # type: ignore[attr-defined]
            # A replica reserves no CPU, so that an episode can run beside it on a small cluster.
            ray_actor_options={"num_cpus": 0, "num_gpus": options.gpus},
            autoscaling_config={
                "min_replicas": 1,
                "max_replicas": options.replicas,
                "target_ongoing_requests": _REQUESTS_PER_REPLICA,
                "look_back_period_s": 15,
                "upscale_delay_s": 5,
            },
        )
        try:
            try:
                serve.run(deployment.bind(model, fixed, options), name=model.name)
            except RuntimeError as error:
                raise LingraftError(f"Ray Serve could not start {model.name}: {error}") from error
            yield f"http://{f'[{options.host}]' if ':' in options.host else options.host}:{port}"
        finally:
            serve.delete(model.name)
            if cluster_address():
                serve.shutdown()  # frees the port on a cluster that outlives us


def _free_port(host: str, port: int) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(
            f"cannot listen on {host}, port {port} ({reason}); choose with --host and --port"
        ) from None
