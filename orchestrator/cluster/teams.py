"""How the workers of one phase find each other, under Ray Train and Ray Tune alike."""

import ipaddress
import os
import socket
import tempfile
import uuid
from contextlib import nullcontext
from pathlib import Path

import ray

from orchestrator.cluster.hardware import Hardware
from orchestrator.episode.phases import Phase
from orchestrator.progress import Watcher, unwatched
from orchestrator.training.loop import Observer
from orchestrator.training.team import Team


def meeting_place() -> str:
    """For the leader to choose. torch's TCP store listens on every address and queries DNS, so
    a Ray that is confined to loopback uses a file."""
    host = ray.util.get_node_ip_address()
    if ipaddress.ip_address(host).is_loopback:
        return Path(tempfile.gettempdir(), f"lingraft-team-{uuid.uuid4().hex}").as_uri()
    with socket.create_server((host, 0)) as probe:
        return f"tcp://{host}:{probe.getsockname()[1]}"


def take_part(
    phase: Phase,
    hardware: Hardware,
    rank: int,
    address: str,
    watch: Watcher = unwatched,
    observe: Observer | None = None,
) -> None:
    hardware.move_in()
    if address.startswith("file:"):
        os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    team = Team(rank, hardware.workers)
    with team.assembled(address) if team.size > 1 else nullcontext():
        phase.run(watch if team.leads else unwatched, observe, team)
