"""What a base loses without its smallest weights, as in figure 1 of Liu et al. (2023).

A mask takes its weights from the `a`% smallest. This curve shows how large `a` may be.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from matplotlib.figure import Figure
from torch import Tensor

from orchestrator.corpora.heldout import load_held_out
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.errors import InputError
from orchestrator.evaluation.metrics import Bleu
from orchestrator.languages import Direction, Pair
from orchestrator.methods.ranking import lowest
from orchestrator.overlays.edits import Edited, Loader, Opener
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.view import View
from orchestrator.progress import Progress, Watcher
from orchestrator.store.files import fingerprint
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Record
from orchestrator.text.layer import Text

PERCENTS = 0, 10, 25, 40, 55, 70
_MOST_SENTENCES = 500  # of a direction


class PruningCurve(Record):
    sentences: int
    bleu: dict[int, float]  # by the percentage of each matrix that is set to zero


@dataclass(frozen=True)
class _ZeroSmallest:
    percent: int

    def apply(self, weight: Tensor) -> None:
        weight.masked_fill_(lowest(weight.abs(), self.percent), 0)


@dataclass(frozen=True)
class PrunedView(View):
    """A view without the `percent` smallest weights of each attention and feed-forward matrix."""

    percent: int

    @cached_property
    def key(self) -> str:
        return fingerprint(super().key, self.percent)

    @cached_property
    def weights_key(self) -> str:
        return fingerprint(super().weights_key, self.percent)

    def edits(self, load: Loader, open_file: Opener) -> dict[str, Edited]:
        tensors, is_linear = super().edits(load, open_file), self.architecture.is_linear
        matrices = (name for name in tensors if is_linear(name) and name.endswith(".weight"))
        return tensors | {n: tensors[n].plus(_ZeroSmallest(self.percent)) for n in matrices}


def pruning_curves(model: StoredModel, number: int, watch: Watcher) -> dict[str, PruningCurve]:
    """For each direction of the version's base in which the version has validation text."""
    base = Lineage.open(model.overlay_folders(number)[:1])
    text = _validation_text(model, number, base)
    translator = Translator(base, EnginePool("torch", memory=0))  # which converts no copies
    task, bleus = "pruning the base", defaultdict[Direction, dict[int, float]](dict)
    for done, percent in enumerate(PERCENTS):
        for direction, pairs in text.items():
            watch(Progress(task, done, len(PERCENTS), f"{direction} at {percent}%"))
            view = PrunedView(direction, base.view(direction).overlays, (), percent)
            sources = [Text(source) for source, _ in pairs]
            made = translator.translate_leg(view, base.architecture.precision, sources)
            metric = Bleu([reference for _, reference in pairs], direction.target)
            bleus[direction][percent] = metric.measure([t.candidates[0] for t in made]).score()
    watch(Progress(task, 1, 1, finished=True))
    return {str(d): PruningCurve(sentences=len(text[d]), bleu=bleu) for d, bleu in bleus.items()}


def _validation_text(model: StoredModel, number: int, base: Lineage) -> dict[Direction, list[Pair]]:
    if base.architecture.modular:
        raise InputError(f"{model.name} is modular, and only a shared model is ever pruned")
    text = {
        direction: list(pairs[:: 1 + (len(pairs) - 1) // _MOST_SENTENCES])
        for direction, pairs in load_held_out(model.overlay_folders(number))["valid"].items()
        if base.is_direct(direction) and base.was_trained(direction)
    }
    if not text:
        raise InputError(
            f"{model.label(number)} has no validation text in a direction of its base; "
            "list some under the base's corpora, as valid"
        )
    return text


def pruning_plot(curves: dict[str, PruningCurve]) -> Figure:
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    for direction, curve in curves.items():
        axes.plot(list(curve.bleu), list(curve.bleu.values()), marker="o", label=direction)
    axes.set(xlabel="smallest weights set to zero (%)", ylabel="BLEU", ylim=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
