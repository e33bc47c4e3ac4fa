"""Which views of a version get a CTranslate2 model of their own, and which share the base.

The choice depends on the version and the memory alone, never on traffic. So every replica makes
the same one, and a direction does not move between engines, whose rounding differs.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from orchestrator.engines import ctranslate
from orchestrator.engines.footprint import on_shared_base, own_copy, part_sizes
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.overlays.view import View
from orchestrator.precision import Precision


class EngineRequest(NamedTuple):
    """What an engine is asked for."""

    view: View
    precision: Precision
    is_steered: bool = False  # by near matches, which only the torch engine can follow


def directions_by_priority(lineage: Lineage) -> Iterator[Direction]:
    """The trained ones, oldest first, and then enough others to meet every view of the version."""
    base, vocabulary = lineage.overlays[0], lineage.vocabulary
    trained = [direction for overlay in lineage.overlays for direction in overlay.header.trained]
    # A checkpoint's untouched sources all lead to the same views, and NLLB has 200 of them.
    sources = dict.fromkeys([*base.vocabulary.sources[:2], *(one.source for one in trained)])
    of_base = itertools.product(base.vocabulary.sources[:2], base.vocabulary.targets)
    others = itertools.product(sources, vocabulary.targets)
    for source, target in itertools.chain(base.header.trained, of_base, trained, others):
        if source != target and lineage.covers(direction := Direction(source, target)):
            yield direction


def on_torch(view: View, precision: Precision) -> Precision:
    """The precision in which the torch engine runs a direction. It has no int8."""
    return view.architecture.precision if precision == "int8" else precision


def keys_with_own_copy(needs: Iterable[EngineRequest], memory: int) -> frozenset[str] | None:
    """The keys of the first views that fit `memory` beside the shared base. None if all fit."""
    fixed, choices = [], {}
    distinct = {(view.key, precision, is_steered): view for view, precision, is_steered in needs}
    for (key, precision, is_steered), view in distinct.items():
        if is_steered:
            fixed.append(on_shared_base(view, on_torch(view, precision)))
        elif not ctranslate.can_run(view, precision):
            fixed.append(on_shared_base(view, precision))
        elif precision == "int8":  # which the torch engine lacks
            fixed.append(own_copy(view, precision))
        else:
            choices[key, precision] = own_copy(view, precision), on_shared_base(view, precision)
    copies, shared = ([pair[side] for pair in choices.values()] for side in (0, 1))

    def fit(count: int) -> bool:
        return sum(part_sizes([*fixed, *copies[:count], *shared[count:]])) <= memory

    if fit(len(choices)) or len(choices) + len(fixed) == 1:  # a lone view has nothing to share
        return None
    count = len(list(itertools.takewhile(fit, range(1, len(choices)))))
    return frozenset(key for key, _ in itertools.islice(choices, count))
