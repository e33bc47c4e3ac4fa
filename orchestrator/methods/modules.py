"""The modular model (Lyu et al. 2020): train the modules that it lacks, and freeze the others.

A modular base is the case in which it lacks all.
"""

from collections.abc import Collection, Sequence
from statistics import fmean

from orchestrator.languages import Direction, canonical
from orchestrator.methods.ground import Ground
from orchestrator.methods.method import Method
from orchestrator.models.architecture import SHARED, Architecture
from orchestrator.models.embeddings import table_after
from orchestrator.models.modular import combine, separate
from orchestrator.models.modules import Module, modules_of
from orchestrator.models.network import initial_weights
from orchestrator.models.patch import Patch
from orchestrator.models.weights import Weights
from orchestrator.training.lesson import Lesson


class Modules(Method):
    def lesson(self, ground: Ground, study: Weights) -> Lesson:
        donor = self.knobs.init_from and canonical(self.knobs.init_from)
        return modular_lesson(ground, ground.architecture, donor)

    def patch(self, ground: Ground, lesson: Lesson, trained: Weights) -> Patch:
        return modular_patch(ground, trained)


def modular_lesson(ground: Ground, architecture: Architecture, donor: str | None = None) -> Lesson:
    """New modules start at random, or from those of the language `donor`."""
    vocabulary, new = ground.task.vocabulary, _new_modules(ground)
    networks: dict[str, Weights] = {}
    trainable: dict[str, Weights] = {}
    for module in modules_of(ground.task.directions):
        code = module.language
        if code not in networks:
            seed = ground.seed * len(vocabulary.languages) + len(networks)
            networks[code] = initial_weights(architecture, vocabulary.rows_of(code), seed)
        if module in new:
            networks[code] |= _borrowed(ground, module, donor) if donor else {}
            trainable.setdefault(code, {}).update(module.within(networks[code]))
        else:
            networks[code] |= module.load(ground.parent.folders)
    batches = batches_per_step(ground.task.directions, new)
    return Lesson(combine(networks), dict.fromkeys(combine(trainable)), batches=batches)


def modular_patch(ground: Ground, trained: Weights) -> Patch:
    networks = separate(trained)
    return Patch(modules={m: m.within(networks[m.language]) for m in _new_modules(ground)})


def batches_per_step(directions: Sequence[Direction], learning: Collection[Module]) -> float:
    """As many as give the average learning encoder or decoder a full batch (appendix B)."""
    stacks = {module for module in learning if module.part != "embedding"}
    return len(stacks) / fmean(len(stacks.intersection(modules_of([way]))) for way in directions)


def _new_modules(ground: Ground) -> list[Module]:
    old = ground.parent.vocabulary
    return [module for module in modules_of(ground.task.directions) if not module.exists_in(old)]


def _borrowed(ground: Ground, module: Module, donor: str) -> Weights:
    """The donor's layers, and for each piece the donor's rows that it stands opposite."""
    own, like = module.language, module._replace(language=donor)
    if not like.exists_in(ground.parent.vocabulary):
        return {}
    weights = like.load(ground.parent.folders)
    if module.part != "embedding":
        return weights
    sides = [(b.sources, b.targets) for b in ground.task.train if b.direction == (own, donor)]
    sides += [(b.targets, b.sources) for b in ground.task.train if b.direction == (donor, own)]
    vocabulary = ground.task.vocabulary
    table = table_after(weights[SHARED], vocabulary.rows_of(own), sides, ground.seed)
    table[vocabulary.framing.end] = weights[SHARED][vocabulary.framing.end]
    return {SHARED: table}
