"""Model division (Liu et al., EMNLP 2023, section 3 and appendix B): the methods with a fixed mask.

A probe is fine-tuned on the new text. The episode then selects some weights of each matrix,
initialises them and the new embedding rows from the probe, and trains only those.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from orchestrator.methods.sizes import Percentiles
from orchestrator.training.setup import TrainingSetup

if TYPE_CHECKING:
    from torch import Tensor

    from orchestrator.families.weights import Masks, Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.overlays.patch import Patch


Init = Literal["transfer", "copy", "random"]  # from the probe, from the old weights, or noise


def probe_setup(inputs: EpisodeInputs) -> TrainingSetup:
    """The probe trains the linear layers and the new rows, but no norm or old embedding."""
    layers = {name: None for name in inputs.old_weights if inputs.architecture.is_linear(name)}
    return TrainingSetup(inputs.initial_weights, layers | inputs.new_rows)


class Division(Percentiles):
    """Trains the weights under a mask, which a subclass selects, and the new rows."""

    retentions = ("exact", "pruned")
    fixed_mask = True

    @abstractmethod
    def mask(self, old: Tensor, probe: Tensor) -> Tensor:
        """The entries to train, given one matrix before the episode and after the probe."""

    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        from orchestrator.families.network import best_device

        probe, device = precomputed if self.probed else inputs.initial_weights, best_device()
        masks = {
            name: self.mask(old.to(device), probe[name].to(device)).cpu()
            for name, old in inputs.matrices.items()
        }
        weights = self._initial_patch(inputs, probe, masks).apply(inputs.old_weights)
        return TrainingSetup(weights, masks | inputs.new_rows)

    def _initial_patch(self, inputs: EpisodeInputs, probe: Weights, masks: Masks) -> Patch:
        return inputs.patch(probe, masks)


class ProbedDivision(Division):
    """A division that runs the probe. Its two keys are the ablations of the paper's table 11."""

    init: Init = "transfer"  # of the weights under the mask
    row_init: Init = "transfer"  # of the new embedding rows

    probed = True

    def _initial_patch(self, inputs: EpisodeInputs, probe: Weights, masks: Masks) -> Patch:
        import torch

        patch, old = inputs.patch(probe, masks), inputs.old_weights
        generator = torch.Generator().manual_seed(inputs.seed)

        def noise(like: Weights) -> Weights:
            return {
                n: torch.randn(w.shape, generator=generator) * old[n].std() for n, w in like.items()
            }

        if self.init == "copy":
            patch = replace(patch, values={name: old[name][mask] for name, mask in masks.items()})
        elif self.init == "random":
            patch = replace(patch, values=noise(patch.values))
        if self.row_init == "copy":
            count = inputs.data.vocabulary.size - inputs.old_rows
            drawn = torch.randint(inputs.old_rows, (count,), generator=generator)
            patch = replace(patch, rows={name: old[name][drawn] for name in patch.rows})
        elif self.row_init == "random":
            patch = replace(patch, rows=noise(patch.rows))
        return patch
