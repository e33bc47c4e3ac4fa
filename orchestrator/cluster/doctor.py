"""Makes a worker's checks ahead of a run: on this machine, or on the nodes of a cluster."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import ray
from ray.exceptions import RayError

from orchestrator.cluster.checks import Diagnosis, examine
from orchestrator.cluster.hardware import Fleet, Hardware
from orchestrator.cluster.nodes import Nodes, Reservation
from orchestrator.cluster.requirements import Demands
from orchestrator.engines.cuda import driver
from orchestrator.errors import InputError

Report = tuple[str, list[Diagnosis]]  # a title, and the diagnoses under it
Granter = Callable[[Nodes], Fleet]

_SECONDS_FOR_A_GPU = 90


def on_this_machine(grant: Granter | None) -> Iterator[Report]:
    """Check this machine without Ray; with `grant`, as each worker that a plan would get."""
    cards = len(found.cards) if (found := driver()) else 0
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):  # Ray counts none either
        cards = 0
    if not grant:
        yield "This machine", list(examine(cards > 0, Demands()))
        return
    nodes = Nodes({"here": {"CPU": len(os.sched_getaffinity(0)), "GPU": cards}})
    try:
        workers = _distinct(grant(nodes))
    except InputError as error:
        refusal = Diagnosis("resources", str(error), ok=False)
        yield "This machine", [refusal, *examine(cards > 0, Demands())]
        return
    for title, hardware in workers.items():
        yield (
            f"This machine, {title}",
            list(examine(hardware.per_worker.gpus > 0, hardware.demands)),
        )


def on_the_cluster(grant: Granter | None, demands: Demands) -> Iterator[Report]:
    """Check the living nodes that a plan's workers fit on, or without one all that can work."""
    nodes = Nodes()
    if not grant:
        gpu, cpu = Reservation(0, 1, None), Reservation(1, 0, None)
        with_gpu = nodes.holding(gpu)
        others = [node for node in nodes.holding(cpu) if node not in with_gpu]
        if not (with_gpu or others):
            yield "The cluster", [Diagnosis("nodes", "none that can train is up now")]
        yield from _ask(with_gpu, Hardware(1, gpu, demands), "with a GPU")
        yield from _ask(others, Hardware(1, cpu, demands), "without a GPU")
        return
    try:
        workers = _distinct(grant(nodes))
    except InputError as error:
        yield "The cluster", [Diagnosis("resources", str(error), ok=False)]
        return
    for title, hardware in workers.items():
        if not (fitting := nodes.holding(hardware.per_worker)):
            text = "none is up, but they can be started; each is checked before it trains"
            yield f"The cluster, {title}", [Diagnosis("nodes", text)]
        yield from _ask(fitting, hardware, title)


def _distinct(fleet: Fleet) -> dict[str, Hardware]:
    workers = {f"training on {fleet.training}": fleet.training}
    if fleet.trials.kind != fleet.training.kind:
        workers[f"trials on {fleet.trials}"] = fleet.trials
    return workers


def _ask(nodes: list[str], hardware: Hardware, title: str) -> Iterator[Report]:
    """Check `nodes`, with one report for those that answer alike. Only a GPU is waited for."""
    if not nodes:
        return
    options: dict[str, Any] = {"num_cpus": 0, "num_gpus": hardware.per_worker.gpus}
    asked = {
        node: _examine.options(**options, label_selector={"ray.io/node-id": node}).remote(hardware)
        for node in nodes
    }
    patience = _SECONDS_FOR_A_GPU if hardware.per_worker.gpus else None
    ready, _ = ray.wait(list(asked.values()), num_returns=len(asked), timeout=patience)
    addresses = {node["NodeID"]: node["NodeManagerAddress"] for node in ray.nodes()}
    alike = defaultdict[tuple[Diagnosis, ...], list[str]](list)
    for node, answer in asked.items():
        alike[_findings(answer, answer in ready)].append(addresses[node])
    for findings, names in alike.items():
        noun = "Nodes" if len(names) > 1 else "Node"
        yield f"{noun} {', '.join(names)}, {title}", list(findings)


def _findings(answer: Any, is_ready: bool) -> tuple[Diagnosis, ...]:
    if not is_ready:
        ray.cancel(answer, force=True)
        return (Diagnosis("node", "too busy to be checked; try again when it is idle", ok=False),)
    try:
        return tuple(ray.get(answer))
    except RayError as error:
        reason = str(error).strip().rpartition("\n")[2]
        return (Diagnosis("node", f"{reason}; install the same Lingraft on every node", ok=False),)


@ray.remote(max_calls=1, max_retries=0)
def _examine(hardware: Hardware) -> list[Diagnosis]:
    os.environ.update(hardware.environment)
    return list(examine(hardware.per_worker.gpus > 0, hardware.demands))
