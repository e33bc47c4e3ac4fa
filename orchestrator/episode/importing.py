"""Makes a pretrained checkpoint a model's base. A worker does it, since it opens the weights."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from orchestrator.corpora.heldout import HELD_OUT_FILE, save_held_out
from orchestrator.episode.memory import default_precision
from orchestrator.episode.pending import Pending
from orchestrator.episode.runner import Runner
from orchestrator.episode.versions import Provenance, TrainedOverlay
from orchestrator.families.network import best_device
from orchestrator.overlays.lineage import Lineage, save_overlay
from orchestrator.overlays.overlay import Header
from orchestrator.plan.entry import Base
from orchestrator.progress import Progress, Watcher
from orchestrator.store.models import StoredModel
from orchestrator.store.records import HEADER_FILE, Settings
from orchestrator.store.stages import Stage
from orchestrator.training.hardware import describe
from orchestrator.training.memory import Device

if TYPE_CHECKING:  # it imports transformers
    from orchestrator.families.pretrained import PretrainedModel


@dataclass(frozen=True)
class BaseImport:
    base: Base
    pretrained: "PretrainedModel"
    held_out: bytes  # the content of `HELD_OUT_FILE`
    output: Stage
    provenance: Provenance

    @classmethod
    def of(cls, pending: Pending, provenance: Provenance, model: StoredModel) -> Self:
        pretrained, plan = pending.pretrained, pending.plan
        assert pretrained
        with tempfile.TemporaryDirectory() as scratch:
            save_held_out(pending.corpora, pending.general, Path(scratch))
            held_out = Path(scratch, HELD_OUT_FILE).read_bytes()
        stage = model.stages.stage(
            "pretrained", pending.recipe, pending.sources, pretrained.revision
        )
        settings: Settings = {"seed": plan.seed, "pretrained": plan.base.pretrained}
        settings |= {"revision": pretrained.revision}
        settings |= {"license": ", ".join(pretrained.licences) or None}
        settings |= plan.base.model_dump(include={"length_penalty"})
        provenance = replace(provenance, settings=settings, stages=[stage.name])
        return cls(plan.base, pretrained, held_out, stage, provenance)

    def __call__(self, runner: Runner) -> TrainedOverlay:
        if not self.output.exists():
            device = runner.compute(self._on_a_worker)
            if not self.output.exists():  # the folder is on this node alone, and so is mapped here
                self._write(device, runner.watch)
        settings = self.provenance.settings
        header = Header.read(self.output.folder(HEADER_FILE) / HEADER_FILE)
        if (precision := header.architecture.precision) != "float32":
            settings = settings | {"precision": precision}
        return TrainedOverlay(self.output, self.output, replace(self.provenance, settings=settings))

    def _on_a_worker(self, watch: Watcher) -> Device:
        """Import the checkpoint if the worker can reach it. Returns the device that will score."""
        device = describe(best_device())
        if self.pretrained.is_reachable:
            self._write(device, watch)
        return device

    def _write(self, device: Device, watch: Watcher) -> None:
        watch(Progress(task := f"base: importing {self.base.pretrained}"))
        architecture, weights = self.pretrained.load()
        count = sum(weight.numel() for weight in weights.values())
        precision = default_precision(count, architecture.stored_as, self.base.precision, device)
        penalty = self.base.length_penalty
        architecture = architecture.changed(precision=precision, length_penalty=penalty)
        header = Header(architecture=architecture, trained=[], retention="exact")
        with self.output.building() as draft:
            save_overlay(draft, header, weights, self.pretrained.vocabulary, on=Lineage())
            (draft / HELD_OUT_FILE).write_bytes(self.held_out)
        note = "" if precision == "float32" else f"it is scored and served in {precision}"
        watch(Progress(task, note=note, finished=True))
