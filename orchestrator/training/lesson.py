"""What a method hands to the training loop, which knows nothing else about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from orchestrator.data.tokens import Bitext
from orchestrator.data.vocabulary import Vocabulary
from orchestrator.models.network import Network, best_device
from orchestrator.models.weights import Weights
from orchestrator.training.loss import TranslationLoss

Trainable = Mapping[str, Tensor | None]  # by weight: a boolean mask, or None for all of it


def entries(weights: Weights, trainable: Trainable) -> Weights:
    """The trainable entries, flat and on the device: the form in which a `Rule` sees them."""
    return {
        name: (weights[name].flatten() if mask is None else weights[name][mask]).to(best_device())
        for name, mask in trainable.items()
    }


class Rule:
    """What holds for the trainable entries besides the loss; by default, nothing.

    A rule keeps no state from step to step, so a resumed run has none to restore.
    """

    settled = 0.0  # the share of the steps after which a validation may be the best one

    def penalise(self, values: Weights, gradients: Weights) -> None:
        """Add the gradient of a penalty."""

    def constrain(self, values: Weights, progress: float) -> None:
        """Correct the values after a step. `progress` runs from 0 to 1."""

    def shown(self, values: Weights, progress: float) -> Weights:
        """What the network computes with. Its gradient goes straight through to `values`."""
        return values

    @property
    def shows_values(self) -> bool:
        return type(self).shown is Rule.shown


@dataclass(frozen=True)
class Lesson:
    weights: Weights  # to start from
    trainable: Trainable
    rule: Rule = field(default_factory=Rule)
    more_text: Sequence[Bitext] = ()
    batches: float = 1  # of `batch_tokens` each, that make one step
    # Gives the network the modules of those `weights` that the architecture lacks.
    equip: Callable[[Network], object] = lambda network: None
    loss: Callable[[Network, Vocabulary, float, int], TranslationLoss] = TranslationLoss
