"""The new rows alone (Berard 2021)."""

from orchestrator.errors import InputError
from orchestrator.methods.ground import Ground
from orchestrator.methods.method import Method
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.training.lesson import Lesson


class Embeddings(Method):
    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        if ground.task.vocabulary.size == ground.old_rows:
            raise InputError("the episode adds no language, so embeddings has nothing to train")
        return Lesson(ground.start, ground.new_rows)

    def patch(self, ground: Ground, lesson: Lesson, trained: Weights) -> Patch:
        return ground.patch(trained)
