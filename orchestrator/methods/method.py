"""What a method is: perhaps a study of the parent, a lesson for the loop, and a patch to keep."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from orchestrator.methods.ground import Ground
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.plan.methods import Knobs
from orchestrator.plan.resources import Resources
from orchestrator.plan.settings import Training
from orchestrator.training.lesson import Lesson


@dataclass(frozen=True)
class Method(ABC):
    knobs: Knobs

    probed: ClassVar = False  # its study is the probe, a training phase that all trials share
    fixed_mask: ClassVar = False  # what it prunes is known before it trains
    passed_on: ClassVar = True  # later episodes start from its weights
    adapters: ClassVar = False

    def study_inputs(self, settings: Training) -> object:
        """What `study` depends on besides the ground; None if the method has no study."""
        return None

    def study(self, ground: Ground, settings: Training, resources: Resources) -> Weights:
        """Tensors for `lesson` that take long to make, and are kept as a stage."""
        return {}

    @abstractmethod
    def lesson(self, ground: Ground, study: Weights) -> Lesson: ...

    @abstractmethod
    def patch(self, ground: Ground, lesson: Lesson, trained: Weights) -> Patch: ...
