"""Fine-tune everything for the new directions, and keep the difference at a few bits a weight."""

from dataclasses import dataclass, replace

from orchestrator.methods.ground import Ground
from orchestrator.methods.method import Method
from orchestrator.models.changes import Change, Quantised, Whole, quantise
from orchestrator.models.network import best_device
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.training.lesson import Lesson, Rule


class Delta(Method):
    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        anchors = {n: old.to(best_device()) for n, old in ground.old.items() if old.ndim == 2}
        return Lesson(ground.start, ground.everything, Quantising(anchors, self.knobs.bits))

    def patch(self, ground: Ground, lesson: Lesson, trained: Weights) -> Patch:
        """Norms, biases and the new rows are kept in full."""

        def change(name: str) -> Change:
            old, new = ground.old[name], trained[name]
            if old.ndim == 1:
                return Whole(new)
            return Quantised.of(new[: len(old)] - old, self.knobs.bits)

        return replace(ground.patch(trained), changes={n: change(n) for n in lesson.trainable})


@dataclass(frozen=True)
class Quantising(Rule):
    """For the last stretch the network runs on the weights as they will be stored."""

    anchors: Weights  # the parent's matrices and tables
    bits: int

    settled = 0.6

    def shown(self, values: Weights, progress: float) -> Weights:
        if progress < self.settled:
            return values
        shown = dict(values)
        for name in self.anchors.keys() & values:
            anchor, shown[name] = self.anchors[name], values[name].clone()
            old_part = shown[name][: anchor.numel()].view_as(anchor)
            levels, scales = quantise(old_part.sub_(anchor), self.bits)
            old_part.copy_(anchor).addcmul_(levels, scales)
        return shown
