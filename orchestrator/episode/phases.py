"""The training phases. Each is a small picklable description that any worker can run."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file

from orchestrator.errors import LingraftError
from orchestrator.families.adapters import is_adapter
from orchestrator.families.network import initial_weights
from orchestrator.families.weights import Weights, save_weights
from orchestrator.methods.division import probe_setup
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.methods.method import Method
from orchestrator.methods.modular_training import modular_patch, modular_setup
from orchestrator.overlays.lineage import save_overlay
from orchestrator.overlays.overlay import Header
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.progress import Progress, Watcher
from orchestrator.store.garbage import MASK, PRECOMPUTED
from orchestrator.store.records import Curve, Point
from orchestrator.store.stages import Stage
from orchestrator.training.checkpoints import Checkpoints
from orchestrator.training.loop import Observer, train
from orchestrator.training.setup import TrainingSetup
from orchestrator.training.trainer import Trainer, TrainingData
from orchestrator.training.workers import SINGLE_WORKER, WorkerGroup
from orchestrator.workspace.workspace import Workspace

CURVE_FILE = "curve.json"
_TENSORS_FILE = "tensors.safetensors"  # of a probe, or of what a method precomputes


@dataclass(frozen=True)
class Phase(ABC):
    """One training run. Its result is a stage, named by its class and the hash of its inputs."""

    title: str
    workspace: Workspace
    header: Header
    settings: Training
    seed: int
    resources: Resources

    @property
    def output(self) -> Stage:
        kind = type(self).__name__.removesuffix("Phase").lower()
        return self.workspace.model.stages.stage(
            kind, self.workspace.data.name, self.settings, self.seed, self._other_inputs()
        )

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.workspace.model.checkpoints / self.output.name)

    @property
    def follows(self) -> list[Stage]:
        """The results of other trials of the same search, without which this one cannot start."""
        return []

    @property
    def can_start(self) -> bool:
        return all(stage.exists() for stage in self.follows)

    @property
    def batch_seed(self) -> int:
        return self.seed

    @property
    def curve(self) -> list[Point]:
        """The validations of the finished phase."""
        return curve_of(self.output).points

    def run(
        self, watch: Watcher, observe: Observer | None = None, group: WorkerGroup = SINGLE_WORKER
    ) -> None:
        progress = Progress(self.title, total=self.settings.max_steps)

        def report(step: int, point: Point | None) -> None:
            nonlocal progress
            progress = replace(progress, done=step)
            if point:
                note = f"valid loss {point.valid_loss:.3f}, {point.tokens_per_second:,.0f} tokens/s"
                progress = replace(progress, note=note, measures=point.model_dump(exclude={"step"}))
            watch(progress)
            if observe:
                observe(step, point)

        inputs = self.workspace.inputs(self.seed)
        setup = replace(self._setup(inputs), new_pieces=inputs.new_pieces)
        weights, curve = self._train(setup, inputs.data, group, report)
        if group.is_main:
            with self.output.building() as draft:
                self._save(draft, inputs, setup, weights)
                Curve(points=curve, seconds=sum(p.seconds for p in curve)).write(draft / CURVE_FILE)
            self.checkpoints.folder.remove()
            watch(replace(progress, finished=True))

    def _train(
        self, setup: TrainingSetup, data: TrainingData, group: WorkerGroup, observe: Observer
    ) -> tuple[Weights, list[Point]]:
        architecture, resources = self.header.architecture, self.resources
        try:
            trainer = Trainer(
                architecture, setup, data, self.settings, resources, group, in_place=True
            )
            every = resources.checkpoint_seconds
            return train(trainer, self.batch_seed, self.checkpoints, every, observe)
        except torch.OutOfMemoryError:
            raise LingraftError(
                "the GPU ran out of memory; under resources, set activation_checkpointing, or "
                "fsdp with more workers and a lower micro_batch_tokens"
            ) from None

    @abstractmethod
    def _other_inputs(self) -> object:
        """What the result depends on besides the data, the settings and the seed."""

    @abstractmethod
    def _setup(self, inputs: EpisodeInputs) -> TrainingSetup: ...

    @abstractmethod
    def _save(
        self, folder: Path, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights
    ) -> None: ...


class BasePhase(Phase):
    """Trains every weight from a random start."""

    def _other_inputs(self) -> object:
        return self.header

    def _setup(self, inputs: EpisodeInputs) -> TrainingSetup:
        weights = initial_weights(self.header.architecture, inputs.data.vocabulary.size, self.seed)
        return TrainingSetup(weights, dict.fromkeys(weights))

    def _save(
        self, folder: Path, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights
    ) -> None:
        save_overlay(folder, self.header, trained, inputs.data.vocabulary, on=inputs.start)


class ModularBasePhase(BasePhase):
    """Trains the modules of every language from a random start."""

    def _setup(self, inputs: EpisodeInputs) -> TrainingSetup:
        return modular_setup(inputs, self.header.architecture)

    def _save(
        self, folder: Path, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights
    ) -> None:
        patch = modular_patch(inputs, trained)
        save_overlay(folder, self.header, patch, inputs.data.vocabulary, on=inputs.start)


class ProbePhase(Phase):
    """A short fine-tuning that shows which weights the new text moves. All trials share it."""

    def _other_inputs(self) -> object:
        return self.header.architecture

    def _setup(self, inputs: EpisodeInputs) -> TrainingSetup:
        return probe_setup(inputs)

    def _save(
        self, folder: Path, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights
    ) -> None:
        """Saves only what was trained: the old embeddings are a quarter of a checkpoint or more."""
        rows = {name: trained[name][inputs.old_rows :] for name in inputs.architecture.tables}
        layers = {name: trained[name] for name in setup.trainable}
        save_weights(layers | rows, folder / _TENSORS_FILE)

    @staticmethod
    def whole(saved: Weights, inputs: EpisodeInputs) -> Weights:
        """All the probe's weights: those that it saved, and the old ones that it left alone."""
        old = inputs.old_weights
        tables = {name: torch.cat([old[name], saved[name]]) for name in inputs.architecture.tables}
        return old | saved | tables


@dataclass(frozen=True)
class MethodPhase(Phase):
    """Trains what a method says, and keeps the method's patch."""

    method: Method
    probe: Stage | None

    @property
    def precomputed(self) -> Stage | None:
        """The stage whose tensors the method's `setup` gets, if it needs any."""
        if (key := self.method.precompute_key(self.settings)) is None:
            return self.probe
        workspace = self.workspace
        return workspace.model.stages.stage(
            PRECOMPUTED, workspace.data.name, workspace.old_text_checksums, self.seed, key
        )

    @property
    def mask(self) -> Stage:
        """The overlay before any training, for a method whose mask is fixed."""
        return self.workspace.model.stages.stage(
            MASK, self.workspace.data.name, self._other_inputs()
        )

    def precompute(self, inputs: EpisodeInputs) -> None:
        """Make `precomputed` and `mask`, if the method has them. The probe must be finished."""
        if self.precomputed and not self.precomputed.exists():
            began = time.perf_counter()
            precomputed = self.method.precompute(inputs, self.settings, self.resources)
            with self.precomputed.building() as draft:
                save_weights(precomputed, draft / _TENSORS_FILE)
                Curve(points=[], seconds=time.perf_counter() - began).write(draft / CURVE_FILE)
        if self.method.fixed_mask and not self.mask.exists():
            setup = self._setup(inputs)
            with self.mask.building() as draft:
                self._save(draft, inputs, setup, setup.weights)

    def _other_inputs(self) -> object:
        precomputed = self.precomputed and self.precomputed.name
        return type(self.method).__name__, self.method, precomputed, self.header

    def _setup(self, inputs: EpisodeInputs) -> TrainingSetup:
        precomputed = (
            load_file(self.precomputed.folder() / _TENSORS_FILE) if self.precomputed else {}
        )
        if self.probe and self.precomputed == self.probe:
            precomputed = ProbePhase.whole(precomputed, inputs)
        return self.method.setup(inputs, precomputed)

    def _save(
        self, folder: Path, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights
    ) -> None:
        patch = self.method.patch(inputs, setup, trained)
        header = self.header.changed(adapters=any(map(is_adapter, trained)))
        save_overlay(folder, header, patch, inputs.data.vocabulary, on=inputs.start)


def curve_of(stage: Stage) -> Curve:
    return Curve.read(stage.folder(CURVE_FILE) / CURVE_FILE)
