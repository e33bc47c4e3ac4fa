"""Model division (Liu et al., EMNLP 2023, section 3 and appendix B).

A probe is fine-tuned on the new text. The episode then takes over some weights of each matrix,
starts them and the new rows from the probe, and trains only those.
"""

from abc import abstractmethod
from dataclasses import replace

import torch
from torch import Tensor

from orchestrator.methods.ground import Ground
from orchestrator.methods.method import Method
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.training.lesson import Lesson


def probe_lesson(ground: Ground) -> Lesson:
    """Everything but the norms and the old embeddings."""
    layers = {name: None for name in ground.old if ground.architecture.is_linear(name)}
    return Lesson(ground.start, layers | ground.new_rows)


class Division(Method):
    probed = True
    fixed_mask = True

    @abstractmethod
    def mask(self, old: Tensor, probe: Tensor) -> Tensor:
        """The weights of one matrix to take over."""

    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        probe = study if self.probed else ground.start
        masks = {name: self.mask(old, probe[name]) for name, old in ground.matrices.items()}
        patch = self._restarted(ground.patch(probe, masks), ground)
        return Lesson(patch.apply(ground.old), masks | ground.new_rows)

    def patch(self, ground: Ground, lesson: Lesson, trained: Weights) -> Patch:
        masks = {n: m for n, m in lesson.trainable.items() if m is not None}
        return ground.patch(trained, {name: masks[name] for name in ground.matrices})

    def _restarted(self, patch: Patch, ground: Ground) -> Patch:
        """The other starts of the paper's table 11."""
        chance, old = torch.Generator().manual_seed(ground.seed), ground.old

        def noise(like: Weights) -> Weights:
            return {
                n: torch.randn(w.shape, generator=chance) * old[n].std() for n, w in like.items()
            }

        if self.knobs.init == "copy":
            patch = replace(patch, values={n: old[n][mask] for n, mask in patch.masks.items()})
        elif self.knobs.init == "random":
            patch = replace(patch, values=noise(patch.values))
        if self.knobs.row_init == "copy":
            count = ground.task.vocabulary.size - ground.old_rows
            drawn = torch.randint(ground.old_rows, (count,), generator=chance)
            patch = replace(patch, rows={name: old[name][drawn] for name in patch.rows})
        elif self.knobs.row_init == "random":
            patch = replace(patch, rows=noise(patch.rows))
        return patch
