"""All that the training loop knows about a method: what to train, from where, under which penalty.

Loading a plan imports the methods, and they import this module, so it must not import torch.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from torch import Tensor

    from orchestrator.batches.tokens import Bitext
    from orchestrator.families.network import Network
    from orchestrator.families.weights import Weights
    from orchestrator.training.loss import TranslationLoss
    from orchestrator.training.sharding import Shards
    from orchestrator.vocabulary.vocabulary import Vocabulary

_USUAL_WEIGHT = 0.05  # the root mean square of a typical weight matrix

# For each weight that trains: a boolean mask of its trainable entries, or None if all of them do.
# Masks are for the layers' matrices, and for the new rows of the embedding tables.
Trainable = Mapping[str, "Tensor | None"]


def trainable_values(weights: Weights, trainable: Trainable) -> Weights:
    """The trainable entries of each weight, flat, as a regularizer gets them."""
    return {
        name: weights[name].flatten() if mask is None else weights[name][mask]
        for name, mask in trainable.items()
    }


def rate_factor(weight: Tensor) -> float:
    """How many times the learning rate a pretrained weight gets, which grows with its size.

    T5's embeddings are 400 times as large as its query matrices: no one rate suits both. Factors
    are rounded to powers of √2, because each one is a group of Adam's with its own kernel launches.
    """
    # Row by row, since the norm of a whole table can overflow in float16.
    size = float(weight.norm(dim=-1).float().norm()) / math.sqrt(weight.numel())
    return math.pow(2, round(2 * math.log2(max(1, size / _USUAL_WEIGHT))) / 2)


class Regularizer:
    """A penalty or a constraint on the trainable values. This base class does nothing.

    Keep no state between steps: checkpoints do not save it. `progress` runs from 0 to 1.
    An attribute that is a dict of tensors has, for some weights, a value for each trainable entry.
    """

    patience_from = 0.0  # validations up to this share of the steps use up no patience

    def placed(self, shards: Shards) -> Self:
        """A copy whose tensors are on the worker's device, and cut to the entries that it holds."""
        import torch

        placed = copy.copy(self)
        for key, tensors in vars(self).items():
            if isinstance(tensors, dict) and all(map(torch.is_tensor, tensors.values())):
                vars(placed)[key] = {name: shards.held(name, t) for name, t in tensors.items()}
        return placed

    def penalise(self, values: Weights, gradients: Weights) -> None:
        """Add the gradient of a penalty to `gradients`, before the optimizer's step."""

    def constrain(self, values: Weights, progress: float) -> None:
        """Change `values` in place, after the optimizer's step."""

    def forward_values(self, values: Weights, progress: float) -> Iterable[tuple[str, Tensor]]:
        """The values for the forward pass, by name. Each may be made only when it is asked for.

        Their gradient passes straight through to `values`. At `progress` 1 they are as they will
        be stored, and every validation uses those.
        """
        return values.items()

    @property
    def is_transparent(self) -> bool:
        """Whether the forward pass always uses the optimizer's values unchanged."""
        return type(self).forward_values is Regularizer.forward_values


@dataclass(frozen=True)
class TrainingSetup:
    """One training run, as a method describes it."""

    weights: Weights  # the initial values of all weights, trainable or not, in any float type
    trainable: Trainable
    regularizer: Regularizer = field(default_factory=Regularizer)
    extra_data: Sequence[Bitext] = ()  # trained on besides the episode's own text
    batches_per_step: float = 1  # each of `batch_tokens`
    new_pieces: Mapping[int, str] = field(default_factory=dict)  # by row; see `similar_rows.py`
    # Adds modules, such as LoRA's, for those of the `weights` that the architecture lacks.
    add_modules: Callable[[Network], object] = lambda network: None
    # Replaces the cross-entropy. It is called with the arguments of `TranslationLoss`.
    loss: Callable[[Network, Vocabulary, float], TranslationLoss] | None = None
