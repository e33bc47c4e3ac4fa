"""Chooses the CPUs and GPUs for a plan's workers from what the cluster has."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import ray

from orchestrator.cluster.nodes import Nodes, Reservation
from orchestrator.cluster.requirements import Demands
from orchestrator.plan.resources import Resources, Workers

T = TypeVar("T")

_CPUS_BESIDE_A_GPU = 4
_MAX_CPUS = 16  # more threads do not speed up a step; a large machine runs trials side by side
_CPUS_ON_A_NEW_NODE = (4, 1)


@dataclass(frozen=True)
class Hardware:
    workers: int
    per_worker: Reservation
    demands: Demands = field(default_factory=Demands)

    def __str__(self) -> str:
        noun = "workers" if self.workers > 1 else "worker"
        return f"{self.workers} {noun} with {self.per_worker}"

    @classmethod
    def granted(cls, wanted: Workers, nodes: Nodes, asker: str) -> "Hardware":
        """The best hardware that the plan allows and the cluster can supply."""
        choices = list(_choices(wanted, nodes))
        need = next((c for c in choices if nodes.can_supply(wanted.workers, c)), choices[-1])
        nodes.require(wanted.workers, need, asker)
        return cls(wanted.workers, need)

    @property
    def kind(self) -> tuple[bool, str | None]:
        """Whether it has a GPU, and its pool. Workers of one kind can land on the same devices."""
        return self.per_worker.gpus > 0, self.per_worker.pool

    @property
    def environment(self) -> dict[str, str]:
        """Variables that hide the GPUs which a worker did not ask for. CUDA reads them once."""
        return {} if self.per_worker.gpus else {"CUDA_VISIBLE_DEVICES": ""}

    def configure_worker(self) -> None:
        """Confine this process to its threads and its device, and check that it can work there."""
        import torch

        from orchestrator.cluster.checks import require_able

        torch.set_num_threads(self.per_worker.cpus)
        os.environ.update(self.environment)
        require_able(self.per_worker.gpus > 0, self.demands)

    def run(self, work: Callable[[], T]) -> T:
        """Configure this process as one of the workers, and run `work` in it."""
        self.configure_worker()
        return work()

    def start(self, work: Callable[[], object]) -> Any:
        """Run `work` as a Ray task on one such worker, and return the reference to its result."""
        task: Any = _in_own_process if self.per_worker.gpus else _in_any_process
        return task.options(**self.per_worker.options).remote(self, work)


class Fleet(NamedTuple):
    """The workers of a run."""

    training: Hardware
    trials: Hardware
    scoring: Hardware

    @classmethod
    def granted(cls, resources: Resources, nodes: Nodes) -> "Fleet":
        one = resources.training.model_copy(update={"workers": 1})
        return cls(
            training=Hardware.granted(resources.training, nodes, "resources.training"),
            trials=Hardware.granted(resources.each_trial, nodes, "resources.trials"),
            scoring=Hardware.granted(one, nodes, "resources.training"),
        )


@ray.remote
def _in_any_process(hardware: Hardware, work: Callable[[], object]) -> object:
    return hardware.run(work)


@ray.remote(max_calls=1)  # an idle process would keep its memory on the GPU
def _in_own_process(hardware: Hardware, work: Callable[[], object]) -> object:
    return hardware.run(work)


def _choices(wanted: Workers, nodes: Nodes) -> Iterator[Reservation]:
    """What a worker might reserve, best first: a GPU, and the most cores that fit them all."""
    for gpus in (1, 0) if wanted.gpus is None else (wanted.gpus,):
        most = _CPUS_BESIDE_A_GPU if gpus else _MAX_CPUS
        places = max(wanted.workers, nodes.room(Reservation(1, gpus, wanted.pool)) if gpus else 0)
        fitting = [
            n for n in range(most, 0, -1) if nodes.room(Reservation(n, gpus, wanted.pool)) >= places
        ]
        for cpus in [wanted.cpus] if wanted.cpus else fitting[:1] or _CPUS_ON_A_NEW_NODE:
            yield Reservation(cpus, gpus, wanted.pool)
