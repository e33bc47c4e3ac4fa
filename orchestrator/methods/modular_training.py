"""Training for a modular model (Lyu et al. 2020), shared by its base and by its episodes."""

from collections.abc import Collection, Sequence
from statistics import fmean

from safetensors.torch import load_file

from orchestrator.families.architecture import SHARED, Architecture
from orchestrator.families.modular import combine, separate
from orchestrator.families.network import initial_weights
from orchestrator.families.weights import Weights
from orchestrator.languages import Direction
from orchestrator.methods.inputs import EpisodeInputs
from orchestrator.methods.new_rows import aligned_table
from orchestrator.overlays.modules import Module, modules_of
from orchestrator.overlays.patch import Patch
from orchestrator.training.setup import TrainingSetup


def modular_setup(
    inputs: EpisodeInputs, architecture: Architecture, donor: str | None = None
) -> TrainingSetup:
    """Train the modules that the model lacks, from random weights or the `donor` language's."""
    vocabulary, new = inputs.data.vocabulary, _new_modules(inputs)
    networks: dict[str, Weights] = {}
    trainable: dict[str, Weights] = {}
    for module in modules_of(inputs.data.directions):
        code = module.language
        if code not in networks:
            seed = inputs.seed * len(vocabulary.languages) + len(networks)
            networks[code] = initial_weights(architecture, vocabulary.rows_of(code), seed)
        if module in new:
            networks[code] |= _copied_from(inputs, module, donor) if donor else {}
            trainable.setdefault(code, {}).update(module.within(networks[code]))
        else:
            networks[code] |= load_file(module.find(inputs.start.folders))
    batches = batches_per_step(inputs.data.directions, new)
    return TrainingSetup(
        combine(networks), dict.fromkeys(combine(trainable)), batches_per_step=batches
    )


def modular_patch(inputs: EpisodeInputs, trained: Weights) -> Patch:
    networks = separate(trained)
    return Patch(modules={m: m.within(networks[m.language]) for m in _new_modules(inputs)})


def batches_per_step(directions: Sequence[Direction], trainable: Collection[Module]) -> float:
    """The batches in one step that give each trainable encoder or decoder one, on average.

    This is the balancing of the paper's appendix B.
    """
    stacks = {module for module in trainable if module.part != "embedding"}
    return len(stacks) / fmean(
        len(stacks.intersection(modules_of([direction]))) for direction in directions
    )


def _new_modules(inputs: EpisodeInputs) -> list[Module]:
    old = inputs.start.vocabulary
    return [module for module in modules_of(inputs.data.directions) if not module.exists_in(old)]


def _copied_from(inputs: EpisodeInputs, module: Module, donor: str) -> Weights:
    """A copy of the donor's module. An embedding row starts from the donor's aligned pieces."""
    code, like = module.language, module._replace(language=donor)
    if not like.exists_in(inputs.start.vocabulary):
        return {}
    weights = load_file(like.find(inputs.start.folders))
    if module.part != "embedding":
        return weights
    sides = [(b.sources, b.targets) for b in inputs.data.train if b.direction == (code, donor)]
    sides += [(b.targets, b.sources) for b in inputs.data.train if b.direction == (donor, code)]
    vocabulary = inputs.data.vocabulary
    table = aligned_table(weights[SHARED], vocabulary.rows_of(code), sides, inputs.seed)
    table[vocabulary.framing.end] = weights[SHARED][vocabulary.framing.end]
    return {SHARED: table}
