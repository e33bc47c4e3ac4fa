"""What the unfinished entries of a plan ask of each kind of worker."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.cluster.hardware import Fleet, Hardware
from orchestrator.cluster.requirements import Demands
from orchestrator.episode.memory import entry_memories
from orchestrator.episode.pending import Pending
from orchestrator.store.models import StoredModel
from orchestrator.store.path import StorePath
from orchestrator.store.records import Version


def with_demands(
    fleet: Fleet, items: Sequence[Version | Pending], model: StoredModel, marker: StorePath | None
) -> Fleet:
    """Each worker checks all that devices like its own will do, so the first one speaks for all."""
    entries = entry_memories(items, model)
    precisions = sorted({memory.plan.precision_at(memory.entry.name) for memory in entries})

    def demanding(hardware: Hardware) -> Hardware:
        shares = {
            role: other.per_worker.gpus or 1
            for role, other in zip(Fleet._fields, fleet, strict=True)
            if other.kind == hardware.kind
        }
        return replace(hardware, demands=Demands(entries, shares, precisions, marker))

    return Fleet(*map(demanding, fleet))
