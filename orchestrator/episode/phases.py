"""The training phases. Each is a small picklable description that any worker can run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from orchestrator.episode.workspace import Workspace
from orchestrator.errors import LingraftError
from orchestrator.methods import bvp
from orchestrator.models.embeddings import extend_tables
from orchestrator.models.lineage import Header, Lineage, save_graft
from orchestrator.models.network import initial_weights
from orchestrator.models.patch import Patch, load_masks
from orchestrator.models.weights import Weights, save_weights
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.progress import Progress, Watcher
from orchestrator.store.records import Curve, Point
from orchestrator.store.stages import Stage
from orchestrator.training.checkpoints import Checkpoints
from orchestrator.training.learner import Learner, Task
from orchestrator.training.loop import Observer, train
from orchestrator.training.optimizer import Trainable
from orchestrator.training.team import ALONE, Team

CURVE_FILE = "curve.json"
PROBE_FILE = "probe.safetensors"


@dataclass(frozen=True)
class Phase(ABC):
    """Trains from starting weights to a stage that is named after all its inputs."""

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
    def curve(self) -> list[Point]:
        """The course of the finished phase."""
        return Curve.read(self.output.folder(CURVE_FILE) / CURVE_FILE).points

    def run(self, watch: Watcher, observe: Observer | None = None, team: Team = ALONE) -> None:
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

        parent = self.workspace.parent()
        task = self.workspace.task(parent)
        weights, curve = self._train(parent, task, team, report)
        if team.leads:
            with self.output.building() as draft:
                self._save(draft, weights, parent, task)
                Curve(points=curve).write(draft / CURVE_FILE)
            self.checkpoints.folder.remove()
            watch(replace(progress, finished=True))

    def _train(
        self, parent: Lineage, task: Task, team: Team, observe: Observer
    ) -> tuple[Weights, list[Point]]:
        architecture, resources = self.header.architecture, self.resources
        start, trainable = self._start(parent, task)
        try:
            learner = Learner(architecture, start, trainable, task, self.settings, resources, team)
            every = resources.checkpoint_seconds
            return train(learner, self.seed, self.checkpoints, every, observe)
        except torch.OutOfMemoryError:
            raise LingraftError(
                "the GPU ran out of memory; under resources, lower micro_batch_tokens or set "
                "activation_checkpointing"
            ) from None

    @abstractmethod
    def _other_inputs(self) -> object:
        """What the result depends on besides the data, the settings and the seed."""

    @abstractmethod
    def _start(self, parent: Lineage, task: Task) -> tuple[Weights, Trainable]: ...

    @abstractmethod
    def _save(self, folder: Path, weights: Weights, parent: Lineage, task: Task) -> None: ...


class BasePhase(Phase):
    """Trains every weight from a random start."""

    def _other_inputs(self) -> object:
        return self.header

    def _start(self, parent: Lineage, task: Task) -> tuple[Weights, Trainable]:
        weights = initial_weights(self.header.architecture, task.vocabulary.size, self.seed)
        return weights, dict.fromkeys(weights)

    def _save(self, folder: Path, weights: Weights, parent: Lineage, task: Task) -> None:
        save_graft(folder, self.header, weights, task.vocabulary, on=parent)


class ProbePhase(Phase):
    """Fine-tunes the parent to see which weights the new text moves. All trials share it."""

    def _other_inputs(self) -> object:
        return None

    def _start(self, parent: Lineage, task: Task) -> tuple[Weights, Trainable]:
        architecture, weights = self.header.architecture, parent.weights()
        tables = {name: weights[name] for name in architecture.tables}
        # Where the two sides number their tokens differently, a row has no counterpart to start at.
        bitexts = [] if task.vocabulary.framing.split else task.train
        weights |= extend_tables(tables, task.vocabulary.size, bitexts, self.seed)
        return weights, bvp.probe_trainable(architecture, weights, parent.vocabulary.size)

    def _save(self, folder: Path, weights: Weights, parent: Lineage, task: Task) -> None:
        save_weights(weights, folder / PROBE_FILE)


@dataclass(frozen=True)
class MaskedPhase(Phase):
    """Trains the weights and rows of the graft in `mask`, which holds the probe's values."""

    mask: Stage

    def _other_inputs(self) -> object:
        return self.mask.name

    def _start(self, parent: Lineage, task: Task) -> tuple[Weights, Trainable]:
        patch = Patch.load(self.mask.folder())
        weights = patch.apply(parent.weights())
        return weights, bvp.masked_trainable(
            self.header.architecture, weights, patch.masks, parent.vocabulary.size
        )

    def _save(self, folder: Path, weights: Weights, parent: Lineage, task: Task) -> None:
        old_rows = dict.fromkeys(self.header.architecture.tables, parent.vocabulary.size)
        patch = Patch.take(weights, load_masks(self.mask.folder()), old_rows)
        save_graft(folder, self.header, patch, task.vocabulary, on=parent)
