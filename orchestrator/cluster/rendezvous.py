"""One worker of a phase, and how several find each other, under Ray Train and Ray Tune alike.

Ray only places them. They make their process group themselves: a trial has no Ray Train job to do
it, and Ray Train's group listens on every interface and queries DNS, which a local run must not.
"""

import ipaddress
import os
import socket
import tempfile
import uuid
from contextlib import nullcontext
from pathlib import Path

import ray
from ray.train.backend import Backend
from ray.train.torch import TorchConfig

from orchestrator.cluster.hardware import Hardware
from orchestrator.episode.phases import Phase
from orchestrator.progress import Watcher, unwatched
from orchestrator.training.loop import Observer
from orchestrator.training.workers import WorkerGroup


class _CardsOfTheNode(Backend):
    """Shows each worker its neighbours' cards too, between which NCCL copies directly."""

    share_cuda_visible_devices = True


class NoProcessGroup(TorchConfig):
    """Has Ray Train select each worker's card, and leave the workers unconnected."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _CardsOfTheNode


def rendezvous_address() -> str:
    """Where the workers meet: a port of rank 0, which calls this, or on loopback a file."""
    host = ray.util.get_node_ip_address()
    if ipaddress.ip_address(host).is_loopback:
        return Path(tempfile.gettempdir(), f"lingraft-rendezvous-{uuid.uuid4().hex}").as_uri()
    with socket.create_server((host, 0)) as probe:
        return f"tcp://{host}:{probe.getsockname()[1]}"


def run_worker(
    phase: Phase,
    hardware: Hardware,
    rank: int,
    address: str | None,
    watch: Watcher = unwatched,
    observe: Observer | None = None,
) -> None:
    """Train `phase` as one of `hardware`'s workers. Several meet at `address`."""
    hardware.configure_worker()
    if address and address.startswith("file:"):
        os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    group = WorkerGroup(rank, hardware.workers)
    with group.connected(address) if address and group.size > 1 else nullcontext():
        phase.run(watch if group.is_main else unwatched, observe, group)
