"""What the unfinished entries of a plan ask of each kind of worker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from orchestrator.cluster.hardware import Fleet, Hardware
from orchestrator.cluster.requirements import Demands, PhaseMemory
from orchestrator.episode.pending import Pending, base_shape
from orchestrator.plan.entry import Base
from orchestrator.store.models import StoredModel
from orchestrator.store.path import StorePath
from orchestrator.store.records import Version
from orchestrator.training.memory import EVERYTHING, TrainableShare, estimate_memory


def with_demands(
    fleet: Fleet, items: Sequence[Version | Pending], model: StoredModel, marker: StorePath | None
) -> Fleet:
    """Each worker checks all that devices like its own will do, so the first one speaks for all."""
    pending = [item for item in items if isinstance(item, Pending)]
    precisions = sorted({item.plan.precision_at(item.entry.name) for item in pending})
    workloads = []
    for item in pending:
        networks = len(item.entry.languages) if item.plan.base.modular else 1
        for title, load, hardware in _phases(item, fleet):
            shape = base_shape(items[0], model)
            estimate = partial(estimate_memory, shape, load, item.plan.resources)
            estimate = partial(estimate, workers=hardware.workers, networks=networks)
            workloads.append(
                (hardware, PhaseMemory(title, estimate, hardware.per_worker.gpus or 1))
            )

    def demanding(hardware: Hardware) -> Hardware:
        phases = [workload for other, workload in workloads if other.kind == hardware.kind]
        return replace(hardware, demands=Demands(phases, precisions, marker))

    return Fleet(*map(demanding, fleet))


def _phases(pending: Pending, fleet: Fleet) -> Iterator[tuple[str, TrainableShare, Hardware]]:
    entry = pending.entry
    if isinstance(entry, Base):
        if not entry.pretrained:
            yield "training the base", EVERYTHING, fleet.training
        return
    if entry.method_class.probed:
        yield f"the probe of {entry.name}", TrainableShare(1), fleet.training
    hardware = fleet.trials if len(entry.candidates) > 1 else fleet.training
    for settings in entry.candidates:
        load = entry.method_class.from_settings(settings).load
        yield f"{entry.method} in {entry.name}", load, hardware
