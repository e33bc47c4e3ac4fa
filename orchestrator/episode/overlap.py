"""Whether a version was trained on the text that it is scored on.

The training files may be long gone, so this looks in the token ids that training read.
"""

from collections.abc import Sequence

from orchestrator.batches.tokens import Bitext
from orchestrator.languages import Direction, Pair
from orchestrator.overlays.lineage import Lineage
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version
from orchestrator.text.training import SpanReplacer
from orchestrator.vocabulary.vocabulary import Vocabulary
from orchestrator.workspace.data_index import load_training_data


def overlap_warning(
    model: StoredModel,
    ancestry: Sequence[Version],
    lineage: Lineage,
    direction: Direction,
    pairs: Sequence[Pair],
) -> str | None:
    """What to say if the weights that serve `direction` learned some of `pairs`, either way round.

    `ancestry` has the versions of the lineage's first overlays. Only those are looked at.
    """
    if not lineage.is_direct(direction):
        return None
    in_use = {overlay.folder for overlay in lineage.view(direction).overlays}
    seen, teachers, unknown = set[int](), [], []
    for version, folder in zip(ancestry, lineage.folders, strict=False):
        if folder not in in_use or {direction, direction.reverse}.isdisjoint(version.trained):
            continue
        if not (tokens := model.data_stage(version)):
            unknown.append(version.episode)
            continue
        start = Lineage.open(model.version_folder(v.version) for v in model.built_on(version))
        data = load_training_data(tokens.folder(), start)
        if found := _learned(pairs, direction, data.train, data.vocabulary):
            seen |= found
            teachers.append(version.episode)
    if seen:
        return (
            f"{len(seen):,} of the {len(pairs):,} {direction} test pairs are in the training text "
            f"of {' and '.join(teachers)}, so its test scores are too high; test on other text"
        )
    if unknown:
        return (
            f"the {direction} test text may have been trained on: the store no longer has the "
            f"tokens of {' and '.join(unknown)} to compare it with"
        )
    return None


def _learned(
    pairs: Sequence[Pair], direction: Direction, train: Sequence[Bitext], vocabulary: Vocabulary
) -> set[int]:
    """The indices of the pairs that are in `train`."""
    found = set()
    for bitext in train:
        if bitext.direction not in (direction, direction.reverse):
            continue
        turned = pairs if bitext.direction == direction else [(b, a) for a, b in pairs]
        # Training has stand-ins for the spans that its directions protect. Old stores have none.
        both = [bitext.direction, bitext.direction.reverse]
        wanted: dict[tuple[int, ...], list[tuple[int, list[int]]]] = {}
        for directions in (both[:0], both[:1], both):
            if all(map(vocabulary.covers, directions)):
                masked = list(map(SpanReplacer(vocabulary, bitext.direction, directions), turned))
                test = Bitext.of(bitext.direction, masked, vocabulary)
                for index in range(len(test)):
                    entry = (index, test.targets[index])
                    wanted.setdefault(tuple(test.sources[index]), []).append(entry)
        for row in range(len(bitext)):
            for index, target in wanted.get(tuple(bitext.sources[row]), ()):
                if target == bitext.targets[row]:
                    found.add(index)
    return found
