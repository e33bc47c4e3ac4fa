"""The training phases. Each is a small picklable description that any worker can run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import save_file

from orchestrator.episode.prepare import load_task
from orchestrator.methods import bvp
from orchestrator.models.embeddings import extend_tables
from orchestrator.models.lineage import Header, Lineage, save_graft
from orchestrator.models.network import initial_weights
from orchestrator.models.patch import Patch, load_masks
from orchestrator.models.weights import Weights
from orchestrator.plan.settings import Training
from orchestrator.progress import Progress, Watcher
from orchestrator.store.files import building, fingerprint
from orchestrator.store.records import Curve, Point
from orchestrator.training.loop import Observer, Task, train
from orchestrator.training.optimizer import Trainable

CURVE_FILE = "curve.json"
PROBE_FILE = "probe.safetensors"


@dataclass(frozen=True)
class Phase(ABC):
    """Trains from starting weights to a stage folder that is named after all its inputs."""

    title: str
    parent: Lineage
    data: Path
    header: Header
    settings: Training
    seed: int

    @property
    def output(self) -> Path:
        key = fingerprint(self.data.name, self.settings, self.seed, self._other_inputs())
        return self.data.with_name(f"{type(self).__name__.removesuffix('Phase').lower()}-{key}")

    @property
    def curve(self) -> list[Point]:
        """The course of the finished phase."""
        return Curve.read(self.output / CURVE_FILE).points

    def run(self, watch: Watcher, observe: Observer | None = None) -> None:
        note = ""

        def report(step: int, point: Point | None) -> None:
            nonlocal note
            if point:
                note = f"valid loss {point.valid_loss:.3f}, {point.tokens_per_second:,.0f} tokens/s"
            watch(Progress(self.title, step, self.settings.max_steps, note))
            if observe:
                observe(step, point)

        task = load_task(self.data, self.parent)
        start, trainable = self._start(task)
        weights, curve = train(
            self.header.architecture, start, trainable, task, self.settings, self.seed, report
        )
        with building(self.output) as draft:
            self._save(draft, weights, task)
            Curve(points=curve).write(draft / CURVE_FILE)
        watch(Progress(self.title, curve[-1].step, curve[-1].step, note, finished=True))

    @abstractmethod
    def _other_inputs(self) -> object:
        """What the result depends on besides the data, the settings and the seed."""

    @abstractmethod
    def _start(self, task: Task) -> tuple[Weights, Trainable]: ...

    @abstractmethod
    def _save(self, folder: Path, weights: Weights, task: Task) -> None: ...


class BasePhase(Phase):
    """Trains every weight from a random start."""

    def _other_inputs(self) -> object:
        return self.header

    def _start(self, task: Task) -> tuple[Weights, Trainable]:
        weights = initial_weights(self.header.architecture, task.vocabulary.size, self.seed)
        return weights, dict.fromkeys(weights)

    def _save(self, folder: Path, weights: Weights, task: Task) -> None:
        save_graft(folder, self.header, weights, task.vocabulary, on=self.parent)


class ProbePhase(Phase):
    """Fine-tunes the parent to see which weights the new text moves. All trials share it."""

    def _other_inputs(self) -> object:
        return None

    def _start(self, task: Task) -> tuple[Weights, Trainable]:
        architecture, weights = self.header.architecture, self.parent.weights()
        tables = {name: weights[name] for name in architecture.tables}
        # Where the two sides number their tokens differently, a row has no counterpart to start at.
        bitexts = [] if task.vocabulary.framing.split else task.train
        weights |= extend_tables(tables, task.vocabulary.size, bitexts, self.seed)
        return weights, bvp.probe_trainable(architecture, weights, self.parent.vocabulary.size)

    def _save(self, folder: Path, weights: Weights, task: Task) -> None:
        save_file(weights, folder / PROBE_FILE)


@dataclass(frozen=True)
class MaskedPhase(Phase):
    """Trains the weights and rows of the graft in `mask`, which holds the probe's values."""

    mask: Path

    def _other_inputs(self) -> object:
        return self.mask.name

    def _start(self, task: Task) -> tuple[Weights, Trainable]:
        patch = Patch.load(self.mask)
        weights = patch.apply(self.parent.weights())
        return weights, bvp.masked_trainable(
            self.header.architecture, weights, patch.masks, self.parent.vocabulary.size
        )

    def _save(self, folder: Path, weights: Weights, task: Task) -> None:
        old_rows = dict.fromkeys(self.header.architecture.tables, self.parent.vocabulary.size)
        patch = Patch.take(weights, load_masks(self.mask), old_rows)
        save_graft(folder, self.header, patch, task.vocabulary, on=self.parent)
