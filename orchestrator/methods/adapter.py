"""Adapters after every layer, and the new rows. They serve this episode's directions alone."""

from dataclasses import replace

from orchestrator.methods.ground import Ground
from orchestrator.methods.method import Method
from orchestrator.models.adapters import new_adapters
from orchestrator.models.changes import Change, Whole
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.training.lesson import Lesson


class Adapter(Method):
    passed_on = False
    adapters = True

    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        rank = self.knobs.rank or self._rank(ground)
        adapters = new_adapters(ground.architecture, rank, ground.seed)
        return Lesson(ground.start | adapters, dict.fromkeys(adapters) | ground.new_rows)

    def patch(self, ground: Ground, lesson: Lesson, trained: Weights) -> Patch:
        changes: dict[str, Change] = {
            n: Whole(w) for n, w in trained.items() if n not in ground.old
        }
        return replace(ground.patch(trained), changes=changes)

    def _rank(self, ground: Ground) -> int:
        """That which trains about as many weights as a mask of the same share."""
        wanted = sum(old.numel() for old in ground.matrices.values()) * self.knobs.share / 100
        width, layers = ground.architecture.config["d_model"], len(ground.architecture.layers)
        return max(1, round(wanted / (2 * layers * int(width))))
