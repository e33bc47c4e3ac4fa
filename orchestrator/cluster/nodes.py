"""What fits on the nodes that a Ray cluster has, or can start.

Ray has no public way to ask its autoscaler. The internals that do are imported where they are
used, so that a change in them cannot harm a run whose nodes are up.
"""

import time
from dataclasses import dataclass
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources

from orchestrator.errors import InputError
from orchestrator.runtime import cluster_address

ON_THE_HEAD = {"node:__internal_head__": 0.001}  # a resource that Ray gives only its head

_POOL_SHARE = 0.001  # a pool chooses nodes, and limits nothing
_ANSWER_SECONDS = 120


@dataclass(frozen=True)
class Reservation:
    """What one process reserves."""

    cpus: int
    gpus: float
    pool: str | None

    def __str__(self) -> str:
        where = f" in {self.pool}" if self.pool else ""
        return f"{self.cpus} CPU and {self.gpus:g} GPU{where}"

    @property
    def resources(self) -> dict[str, float]:
        asked = {"CPU": self.cpus, "GPU": self.gpus} | self.options["resources"]
        return {name: amount for name, amount in asked.items() if amount}

    @property
    def options(self) -> dict[str, Any]:
        """The reservation as arguments of a task's or an actor's `options`."""
        pool = {self.pool: _POOL_SHARE} if self.pool else {}
        return {"num_cpus": self.cpus, "num_gpus": self.gpus, "resources": pool}

    def fits_in(self, has: dict[str, float]) -> int:
        """How many such processes fit on a node that `has` these resources."""
        asked = self.resources.items()
        return min((int(has.get(name, 0) / amount + 1e-6) for name, amount in asked), default=1)


class Nodes:
    def __init__(self, alive: dict[str, dict[str, float]] | None = None) -> None:
        """`alive` has the resources of each node, by its id. By default Ray is asked."""
        self._alive = alive or {n["NodeID"]: n["Resources"] for n in ray.nodes() if n["Alive"]}
        self._answers: dict[tuple[int, Reservation], bool] = {}

    def room(self, need: Reservation) -> int:
        """How many such processes the living nodes hold, when nothing else runs."""
        return sum(map(need.fits_in, self._alive.values()))

    def holding(self, need: Reservation) -> list[str]:
        """The ids of the living nodes on which at least one such process fits."""
        return [node for node, has in self._alive.items() if need.fits_in(has)]

    def can_supply(self, count: int, need: Reservation) -> bool:
        if (key := (count, need)) not in self._answers:
            fits = self.room(need) >= count
            self._answers[key] = fits or (bool(cluster_address()) and _can_start(count, need))
        return self._answers[key]

    def require(self, count: int, need: Reservation, asker: str) -> None:
        """Refuse what the cluster can never supply, for which Ray would wait for ever."""
        if not self.can_supply(count, need):
            raise InputError(
                f"{asker} asks for {count} with {need}, but the cluster has room for "
                f"{self.room(need)} and cannot grow to that; ask for less, or add nodes"
            )


def _can_start(count: int, need: Reservation) -> bool:
    """Ask the autoscaler whether it could supply `count` such processes.

    It does not publish its node types, but judges a standing request against the cluster's limits,
    however busy the nodes are.
    """
    from ray.autoscaler.v2.utils import is_autoscaler_v2

    if not (is_autoscaler_v2() and _seen(_status())):
        return False
    request_resources(bundles=[need.resources] * count)
    try:
        asked = _status().cluster_resource_state.cluster_resource_state_version
        deadline = time.monotonic() + _ANSWER_SECONDS
        while _seen(status := _status()) <= asked and time.monotonic() < deadline:
            time.sleep(0.5)
        return not status.autoscaling_state.infeasible_cluster_resource_constraints
    finally:
        request_resources(bundles=[])


def _status() -> Any:
    """The autoscaler's status. Ray's own reader leaves out the infeasible requests."""
    from ray.core.generated import autoscaler_pb2
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    reply = autoscaler_pb2.GetClusterStatusReply()  # type: ignore[attr-defined]
    reply.ParseFromString(internal_kv_get_gcs_client().get_cluster_status())
    return reply


def _seen(status: Any) -> int:
    """The newest state of the cluster that the autoscaler has acted on; 0 if there is none."""
    return int(status.autoscaling_state.last_seen_cluster_resource_state_version)
