"""What the unfinished entries of a plan ask of each kind of worker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from orchestrator.cluster.hardware import Demands, Fleet, Hardware, Workload
from orchestrator.episode.pending import Pending
from orchestrator.families.architecture import Architecture
from orchestrator.overlays.overlay import Header
from orchestrator.plan.entry import Base
from orchestrator.store.models import StoredModel
from orchestrator.store.path import StorePath
from orchestrator.store.records import HEADER_FILE, Version
from orchestrator.training.memory import EVERYTHING, Load, estimate_memory


def with_demands(
    fleet: Fleet, items: Sequence[Version | Pending], model: StoredModel, marker: StorePath | None
) -> Fleet:
    """Each worker checks all that devices like its own will do, so the first one speaks for all."""
    pending = [item for item in items if isinstance(item, Pending)]
    config, rows = _shape(items[0], model) if pending else ({}, 0)
    precisions = sorted({item.plan.precision_at(item.entry.name) for item in pending})
    workloads = []
    for item in pending:
        networks = len(item.entry.languages) if item.plan.base.modular else 1
        for title, load, hardware in _phases(item, fleet):
            estimate = partial(estimate_memory, config, rows, load, item.plan.resources)
            estimate = partial(estimate, workers=hardware.workers, networks=networks)
            workloads.append((hardware, Workload(title, estimate, hardware.each.gpus or 1)))

    def demanding(hardware: Hardware) -> Hardware:
        own = [workload for other, workload in workloads if other.kind == hardware.kind]
        return replace(hardware, demands=Demands(own, precisions, marker))

    return Fleet(*map(demanding, fleet))


def _phases(pending: Pending, fleet: Fleet) -> Iterator[tuple[str, Load, Hardware]]:
    entry = pending.entry
    if isinstance(entry, Base):
        if not entry.pretrained:
            yield "training the base", EVERYTHING, fleet.training
        return
    if entry.method_class.probed:
        yield f"the probe of {entry.name}", Load(1), fleet.training
    hardware = fleet.trials if len(entry.candidates) > 1 else fleet.training
    for settings in entry.candidates:
        load = entry.method_class.from_settings(settings).load
        yield f"{entry.method} in {entry.name}", load, hardware


def _shape(base: Version | Pending, model: StoredModel) -> tuple[dict[str, Any], int]:
    """The base's configuration for transformers, and the most rows that its embeddings have."""
    if isinstance(base, Version):
        header = Header.read(model.version_folder(base.version, HEADER_FILE) / HEADER_FILE)
        config = header.architecture.config
        return config, int(config.get("vocab_size") or base.settings["vocabulary_size"] or 0)
    if base.pretrained:
        return base.pretrained.config.to_dict(), base.pretrained.vocabulary.size
    return Architecture.of(base.plan.base.size).config, base.plan.base.pieces
