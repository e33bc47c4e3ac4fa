"""The trials of `search: shrink`, in which only the largest mask trains in full.

Each smaller mask takes over what the one before it learned, and has a few steps to make up for
the weights that it lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.episode.phases import MethodPhase
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.overlays.patch import Patch
from orchestrator.store.stages import Stage
from orchestrator.training.setup import TrainingSetup


@dataclass(frozen=True)
class ShrunkPhase(MethodPhase):
    """Trains its own mask, from the values of a finished trial."""

    larger: MethodPhase
    in_full: MethodPhase  # the same trial with all its steps, for which the mask was made

    @property
    def precomputed(self) -> Stage | None:
        return self.in_full.precomputed

    @property
    def follows(self) -> list[Stage]:
        return [*self.larger.follows, self.larger.output]

    @property
    def output(self) -> Stage:
        stages = self.workspace.model.stages
        return stages.stage("method", super().output.name, self.larger.output.name)

    @property
    def batch_seed(self) -> int:
        """A seed that gives other batches than the larger trials saw."""
        return self.larger.batch_seed + 1

    def _setup(self, inputs: EpisodeInputs) -> TrainingSetup:
        setup = super()._setup(inputs)
        learned = Patch.load(self.larger.output.folder()).apply(inputs.old_weights)
        taken = {
            name: learned[name] if mask is None else learned[name].where(mask, setup.weights[name])
            for name, mask in setup.trainable.items()
        }
        return replace(setup, weights=setup.weights | taken)


def shrinking(phases: Sequence[MethodPhase]) -> list[MethodPhase]:
    """The same trials, each of them starting from the one before."""
    chain = [phases[0]]
    for phase in phases[1:]:
        shortened = vars(replace(phase, settings=phase.settings.shortened()))
        chain.append(ShrunkPhase(**shortened, larger=chain[-1], in_full=phase))
    return chain
