"""The base class of all methods.

To add a method, subclass `Method` in a file of its own and list it in `registry.py`. Its pydantic
fields become keys of an episode in a plan, and its class variables say how it behaves.
Results are cached by a method's class name and keys, not by its code: after an edit,
use a new store.

Loading a plan imports every method, and must stay quick. So a method's file imports torch, and
modules that import torch, only inside functions or under `TYPE_CHECKING`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from orchestrator.plan.settings import Retention, Section
from orchestrator.training.memory import TrainableShare
from orchestrator.training.setup import TrainingSetup

if TYPE_CHECKING:
    from orchestrator.families.shape import Shape
    from orchestrator.families.weights import Weights
    from orchestrator.methods.inputs import EpisodeInputs
    from orchestrator.overlays.patch import Patch
    from orchestrator.plan.resources import Resources
    from orchestrator.plan.settings import Training


class Method(Section, ABC):
    """A method with its settings. An episode calls `precompute`, `setup` and `patch` in turn."""

    name: ClassVar[str]  # as a plan spells it

    # What an episode's `retention` may be, which says how old directions are kept. "exact": they
    # run without this overlay. "pruned": they run with its masked weights zeroed. If the tuple is
    # empty, they move to the newly trained weights.
    retentions: ClassVar[tuple[Retention, ...]] = ("exact",)
    dense: ClassVar[bool] = False  # trains every weight, so its default learning rate is lower
    probed: ClassVar[bool] = False  # `setup` gets the weights of a short fine-tuning, the probe
    fixed_mask: ClassVar[bool] = False  # its mask, and so its forgetting, is known before training
    # Only its later steps prepare for the size at which it is stored, so small ones start behind.
    shrinks_late: ClassVar[bool] = False
    # If every trial forgets more than the gate allows, choose by BLEU less forgetting, not by BLEU.
    penalise_forgetting: ClassVar[bool] = True
    needs_old_text: ClassVar[bool] = False  # reads `inputs.old_data`
    random_init: ClassVar[bool] = False  # uses no trained weights, so it depends on no episode
    modular: ClassVar[bool] = False  # works on a modular base, and only on one
    adds_letters: ClassVar[bool] = True  # gives a known language rows for the letters it lacks
    # Keys that set the patch's size. Trials run largest first, sorted by these in turn.
    size_keys: ClassVar[tuple[str, ...]] = ()
    # What `lingraft compare` tunes: a key, and the factor between one trial's value and the next.
    tuning: ClassVar[tuple[str, float]] = ("learning_rate", 2)
    copies: ClassVar[int] = 0  # of the trainable values, that its regularizer holds or makes
    adds_modules: ClassVar[bool] = False  # it trains modules of its own, and none of the matrices

    def trainable_share(self, shape: Shape) -> TrainableShare:
        """What it trains after any probe, for an estimate of memory."""
        share = 1 if self.dense else self.trained_share(shape)
        return TrainableShare(share, self.dense, self.copies, is_added=self.adds_modules)

    def trained_share(self, shape: Shape) -> float:
        """Of the layers' weights, for a method that is not `dense`."""
        return 0

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """The method with those of a trial's settings that are its own keys."""
        return cls(**{key: value for key, value in settings.items() if key in cls.model_fields})

    def precompute_key(self, settings: Training) -> object:
        """What `precompute` depends on besides its `inputs`; None if it computes nothing."""
        return None

    def precompute(
        self, inputs: EpisodeInputs, settings: Training, resources: Resources
    ) -> Weights:
        """Tensors that `setup` needs and that are slow to make. They are cached in the store."""
        return {}

    @abstractmethod
    def setup(self, inputs: EpisodeInputs, precomputed: Weights) -> TrainingSetup:
        """Say what to train. For a `probed` method, `precomputed` holds the probe's weights."""

    def patch(self, inputs: EpisodeInputs, setup: TrainingSetup, trained: Weights) -> Patch:
        """Say what to store. By default: the new embedding rows, and whatever else was trained."""
        from orchestrator.overlays.changes import Whole

        masks, changes = {}, {}
        for name, mask in setup.trainable.items():
            if mask is None:
                changes[name] = Whole(trained[name])
            elif name in inputs.matrices:
                masks[name] = mask
            elif name not in inputs.architecture.tables or mask[: inputs.old_rows].any():
                raise TypeError(f"{self.name} may train all of {name} or none, but it has a mask")
        return inputs.patch(trained, masks, changes)
