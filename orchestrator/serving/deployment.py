"""Runs each model's API as a Ray Serve application.

Every model answers under `/models/NAME`. The only one of a `lingraft serve`, or the first that is
deployed on a cluster, answers under `/` as well. Of several in a `lingraft serve`, the first takes
`/` only to list them, which spares a process.
"""

import logging
import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import version as installed_version
from typing import NamedTuple

from fastapi import FastAPI
from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException
from starlette.types import ASGIApp, Receive, Scope, Send

from orchestrator.cluster.nodes import Nodes, Reservation
from orchestrator.errors import InputError, LingraftError
from orchestrator.runtime import cluster_address, quick_imports, ray_session
from orchestrator.serving.index import index_response
from orchestrator.serving.options import MAX_WAITING, THREADS, Options
from orchestrator.store.models import StoredModel

_REQUESTS_PER_REPLICA = 16  # waiting on average, above which another replica starts
_ROOT = "/"


def route_of(model: StoredModel) -> str:
    return f"/models/{model.name}"


class _AlsoUnder:
    """Middleware that lets the application at the root answer under `route` too.

    If there is an `index` of the models' routes, that answers all other paths.
    """

    def __init__(self, app: ASGIApp, route: str, index: Mapping[str, str] | None) -> None:
        self._app = app
        self._route = route
        self._index = index

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if f"{scope.get('path')}/".startswith(f"{self._route}/"):
            scope = {**scope, "root_path": self._route}
        elif self._index and scope["type"] == "http":
            app = index_response(scope["path"], self._index)
        await app(scope, receive, send)


@serve.deployment(
    # Far above the replica's own queue, whose refusal is quick and in the protocol's shape.
    max_ongoing_requests=8 * MAX_WAITING,
    max_queued_requests=8 * MAX_WAITING,
    health_check_period_s=2,
    max_surge_percent=100,  # under new settings, old replicas serve until new ones have loaded
    graceful_shutdown_timeout_s=300,
    graceful_shutdown_wait_loop_s=0.2,
    logging_config={"enable_access_log": False},  # a query string holds text and keys
)
@serve.ingress()
class Endpoint:
    def __init__(
        self,
        model: StoredModel,
        fixed: int | None,
        options: Options,
        index: Mapping[str, str] | None,
    ) -> None:
        # Only a replica needs these, and the command that starts it would wait for them too.
        with quick_imports(), ThreadPoolExecutor(1) as meanwhile:
            # Hashes the files meanwhile. `LiveModel` finds that done, or meets the same error.
            meanwhile.submit(model.overlay_folders, model.resolve(fixed))
            import torch

            from orchestrator.engines.cuda import require_cuda
            from orchestrator.serving.api import create_api
            from orchestrator.serving.live import LiveModel
            from orchestrator.serving.service import Service

        torch.set_num_threads(min(THREADS, os.cpu_count() or 1))
        if options.gpus:
            require_cuda()
        else:  # Ray shows an actor GPUs that it did not ask for
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._settings = _settings(model, options)
        self._service = Service(LiveModel(model, fixed, options.memory))
        self._api = create_api(self._service, options)
        self._api.add_middleware(_AlsoUnder, route=route_of(model), index=index)

    def settings(self) -> object:
        return self._settings

    def check_health(self) -> None:
        if not self._service.batcher.thread.is_alive():
            raise RuntimeError("the translating thread has ended")

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api


@contextmanager
def serving(models: Sequence[tuple[StoredModel, int | None]], options: Options) -> Iterator[str]:
    """Serve until the block ends, and give it the server's URL.

    Each model comes with the version to stay on, or with None to follow production.
    """
    names = [model.name for model, _ in models]
    for model, fixed in models:
        if names.count(model.name) > 1:
            raise InputError(f"{model.name} is named twice; a request may choose its version")
        model.overlay_folders(model.resolve(fixed))
    _free_port(options.host, options.port)  # so as to fail before Ray starts
    # Ray starts a worker ahead for each CPU: here for Serve's controller, proxy and replicas.
    with ray_session(options.metrics_port, cpus=2 + len(models)):
        port = _free_port(options.host, options.port)  # Ray has just taken free ports itself
        if _serve_state().address:
            raise LingraftError(
                "Ray Serve is running on this cluster already; stop it, or use another cluster"
            )
        try:
            first, *others = models
            index = {model.name: route_of(model) for model, _ in models} if others else None
            _run(*first, options, port, _ROOT, index)
            for model, fixed in others:
                _run(model, fixed, options, port, route_of(model))
            yield _url(options.host, port)
        finally:
            for name in _serve_state().routes.keys() & names:
                serve.delete(name)
            if cluster_address() and not _serve_state().routes:
                serve.shutdown()  # frees the port on a cluster that outlives us


def deploy(model: StoredModel, options: Options) -> str:
    """Have the cluster serve production after this process has ended. Returns the model's URL."""
    with ray_session():
        address, routes = _serve_state()
        if not address:
            _free_port(options.host, options.port)
        elif address != (options.host, options.port):  # Serve would keep its own, keys or not
            raise LingraftError(
                f"Ray Serve listens at {_url(*address)} on this cluster; put that host and port "
                "under serve, or run `serve shutdown`"
            )
        route = routes.get(model.name) or (route_of(model) if routes else _ROOT)
        if not (address and _deployed_settings(model) == _settings(model, options)):
            _run(model, None, options, options.port, route)
    return _url(options.host, options.port) + route.removesuffix(_ROOT)


def _run(
    model: StoredModel,
    fixed: int | None,
    options: Options,
    port: int,
    route: str,
    index: Mapping[str, str] | None = None,
) -> None:
    # A replica reserves no CPU, so that an episode can run beside it on a small cluster.
    Nodes().require(1, need := Reservation(0, options.gpus, options.pool), "serving")
    deployment = Endpoint.options(  # type: ignore[attr-defined]
        ray_actor_options=need.options,
        autoscaling_config={
            "min_replicas": 1,
            "max_replicas": options.replicas,
            "target_ongoing_requests": _REQUESTS_PER_REPLICA,
            "look_back_period_s": 15,
            "upscale_delay_s": 5,
        },
    )
    try:
        serve.start(
            http_options={"host": options.host, "port": port},
            logging_config={"enable_access_log": False},
        )
        application = deployment.bind(model, fixed, options, index)
        serve.run(application, name=model.name, route_prefix=route)
    except (RuntimeError, TimeoutError, RayError, RayServeException) as error:
        raise LingraftError(f"Ray Serve could not start {model.name}: {error}") from error


class _ServeState(NamedTuple):
    address: tuple[str, int] | None  # where Serve listens; None if it is not running
    routes: dict[str, str]  # of the applications, by their names


def _serve_state() -> _ServeState:
    """Ask Serve's private client, since `serve.status()` has neither the port nor the routes."""
    from ray.serve.context import _get_global_client

    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    if not (client := _get_global_client(raise_if_no_controller_running=False)):
        return _ServeState(None, {})
    applications = client.get_serve_details()["applications"]
    routes = {name: details["route_prefix"] for name, details in applications.items()}
    return _ServeState((client.http_config.host, client.http_config.port), routes)


def _settings(model: StoredModel, options: Options) -> object:
    return model, options, installed_version("lingraft")


def _deployed_settings(model: StoredModel) -> object:
    with suppress(RayServeException, RayError, TimeoutError):
        return serve.get_app_handle(model.name).settings.remote().result(timeout_s=30)
    return None


def _url(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _free_port(host: str, port: int) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(
            f"cannot listen on {host}, port {port} ({reason}); choose another host or port"
        ) from None
