"""Fine-tuning: every weight learns the new text, and every direction moves to the result."""

from orchestrator.methods.ground import Ground
from orchestrator.methods.method import Method
from orchestrator.models.changes import Change, Whole
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.training.lesson import Lesson


class Finetune(Method):
    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        return Lesson(ground.start, ground.everything)

    def patch(self, ground: Ground, lesson: Lesson, trained: Weights) -> Patch:
        changes: dict[str, Change] = {name: Whole(weight) for name, weight in trained.items()}
        return Patch(changes=changes)
