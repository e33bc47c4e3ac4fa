"""The latest state of an unfinished phase, kept in the store for whoever takes it up."""

from dataclasses import dataclass

from pydantic import BaseModel
from safetensors.torch import load_file

from orchestrator.models.weights import Weights, save_weights
from orchestrator.store.place import Place
from orchestrator.store.records import Point
from orchestrator.store.stages import Stage

_COURSE_FILE = "course.json"
_OPTIMIZER_FILE = "optimizer.safetensors"
_BEST_FILE = "best.safetensors"


class Course(BaseModel):
    """How far a phase has come. Its rate, batches and random numbers follow from the step."""

    step: int = 0
    curve: list[Point] = []
    # Since the last validation:
    loss: float = 0.0
    tokens: float = 0.0
    seconds: float = 0.0


@dataclass(frozen=True)
class Checkpoint:
    course: Course
    optimizer: Weights
    best: Weights  # the trainable values at the best validation so far


@dataclass(frozen=True)
class Checkpoints:
    folder: Place

    @property
    def step(self) -> int:
        """That of the newest checkpoint, or 0."""
        begun = [int(name) for name in self.folder.names() if name.isdecimal()]
        return max((step for step in begun if self._at(step).exists()), default=0)

    def load(self) -> Checkpoint | None:
        if not (step := self.step):
            return None
        folder = self._at(step).folder()
        course = Course.model_validate_json((folder / _COURSE_FILE).read_bytes())
        return Checkpoint(
            course, load_file(folder / _OPTIMIZER_FILE), load_file(folder / _BEST_FILE)
        )

    def save(self, checkpoint: Checkpoint) -> None:
        """The one before goes only when this one is whole."""
        stage = self._at(checkpoint.course.step)
        with stage.building() as draft:
            (draft / _COURSE_FILE).write_text(checkpoint.course.model_dump_json())
            save_weights(checkpoint.optimizer, draft / _OPTIMIZER_FILE)
            save_weights(checkpoint.best, draft / _BEST_FILE)
        for name in set(self.folder.names()) - {stage.name}:
            (self.folder / name).remove()

    def _at(self, step: int) -> Stage:
        return Stage(self.folder / str(step))
