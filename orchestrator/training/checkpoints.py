"""Training checkpoints. They are kept in the store, so that any node can resume from one."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass

from pydantic import BaseModel
from safetensors.torch import load_file

from orchestrator.families.weights import Weights, save_weights
from orchestrator.store.path import StorePath
from orchestrator.store.records import Point
from orchestrator.store.stages import Stage

_STATE_FILE = "course.json"
_OPTIMIZER_FILE = "optimizer.safetensors"
_BEST_FILE = "best.safetensors"


class TrainState(BaseModel):
    """Training progress. The learning rate, batches and dropout seed all derive from `step`."""

    step: int = 0
    curve: list[Point] = []
    micro_batch_tokens: int | None = None  # a resumed run keeps it, so that it rounds alike
    # Totals since the last validation:
    loss: float = 0.0
    tokens: float = 0.0
    seconds: float = 0.0


@dataclass(frozen=True)
class TrainingCheckpoint:
    state: TrainState
    optimizer: Weights
    best: Weights  # the trainable values at the best validation so far


@dataclass(frozen=True)
class Checkpoints:
    """The checkpoints of one training phase, of which only the newest is kept."""

    folder: StorePath

    @property
    def step(self) -> int:
        """The step of the newest complete checkpoint, or 0 if there is none."""
        begun = [int(name) for name in self.folder.names() if name.isdecimal()]
        return max((step for step in begun if self._at(step).exists()), default=0)

    def load(self) -> TrainingCheckpoint | None:
        if not (step := self.step):
            return None
        folder = self._at(step).folder()
        state = TrainState.model_validate_json((folder / _STATE_FILE).read_bytes())
        return TrainingCheckpoint(
            state, load_file(folder / _OPTIMIZER_FILE), load_file(folder / _BEST_FILE)
        )

    def save(self, checkpoint: TrainingCheckpoint) -> None:
        """The previous checkpoint is removed only after this one has been written in full."""
        stage = self._at(checkpoint.state.step)
        with stage.building() as draft:
            (draft / _STATE_FILE).write_text(checkpoint.state.model_dump_json())
            save_weights(checkpoint.optimizer, draft / _OPTIMIZER_FILE)
            save_weights(checkpoint.best, draft / _BEST_FILE)
        for name in set(self.folder.names()) - {stage.name}:
            (self.folder / name).remove()

    def _at(self, step: int) -> Stage:
        return Stage(self.folder / str(step))


class CheckpointWriter(AbstractContextManager["CheckpointWriter"]):
    """Saves one checkpoint at a time, on a thread. Leaving the block waits for the last one."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[None] | None = None

    def is_idle(self) -> bool:
        """Whether the last checkpoint is stored. If writing it failed, this raises the error."""
        if self._writing and self._writing.done():
            self.wait()
        return not self._writing

    def save(self, checkpoint: TrainingCheckpoint) -> None:
        """Nothing in `checkpoint` may change afterwards."""
        self.wait()
        self._writing = self._thread.submit(self._checkpoints.save, checkpoint)

    def wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def __exit__(self, *error: object) -> None:
        with self._thread:
            self.wait()
