"""What each episode of a plan depends on, and the mistakes that show only across episodes."""

from collections.abc import Sequence

from orchestrator.errors import InputError
from orchestrator.languages import Direction, canonical
from orchestrator.methods.embeddings import Embeddings
from orchestrator.overlays.graph import Node, OverlayGraph, OverlayStack
from orchestrator.plan.entry import Base
from orchestrator.plan.schema import Episode, Plan
from orchestrator.store.records import Version
from orchestrator.vocabulary.vocabulary import Vocabulary


def dependencies(
    entries: Sequence[Base | Episode], imported: Vocabulary, finished: Sequence[Version]
) -> dict[str, list[str]]:
    """For each entry, by name, the earlier ones that it is trained on top of.

    `imported` is a pretrained base's vocabulary. `finished` has the versions of the first entries,
    which keep what they were built on.
    """
    base, names = entries[0], [entry.name for entry in entries]
    assert isinstance(base, Base)
    sources = (*imported.sources, *(direction.source for direction in base.trained))
    targets = (*imported.targets, *(direction.target for direction in base.trained))
    graph = OverlayGraph((Node(sources, targets, base.trained),), base.modular)
    _check_directions(base, graph)
    for index, episode in enumerate(entries[1:], 1):
        assert isinstance(episode, Episode)
        stored = finished[index] if index < len(finished) else None
        below = [*map(names.index, stored.built_on)] if stored else _start(episode, graph, imported)
        if below == [0] and episode.method_class.needs_old_text and not base.corpora:
            raise InputError(
                f"{episode.name}: {episode.method} protects the base's directions that have valid "
                "text; list some under the base's corpora"
            )
        if not stored:
            _check_start(episode, graph, below, imported)
        chained = stored is not None and stored.chained
        graph = graph.plus(episode.trained, episode.effective_retention, below, chained)
        _check_directions(episode, graph)
    return {
        name: [names[index] for index in node.below]
        for name, node in zip(names, graph.nodes, strict=True)
    }


def _start(episode: Episode, graph: OverlayGraph, imported: Vocabulary) -> OverlayStack:
    if episode.method_class.random_init:
        return [0]
    donors = []
    for code in filter(None, episode.axes.get("init_from", [episode.init_from])):
        donors.append(imported.find(code) or canonical(code))
        if donors[-1] not in graph.languages:
            raise InputError(
                f"{episode.name}: init_from is {code}, but by then the model has only "
                f"{', '.join(sorted(graph.languages))}"
            )
    return graph.start_of(episode.trained, episode.effective_retention, donors)


def _check_start(
    episode: Episode, graph: OverlayGraph, start: OverlayStack, imported: Vocabulary
) -> None:
    """Refuse an episode whose start lacks what it continues, or what teaches it."""
    if episode.method_class is Embeddings and all(
        map(graph.nodes[start[-1]].covers, episode.trained)
    ):
        raise InputError(
            f"{episode.name} adds no language, so embeddings has nothing to train; "
            "choose another method"
        )
    for direction in episode.parallel if episode.continues else ():
        if (owner := graph.owner(direction)) is None:
            raise InputError(
                f"{episode.name} continues {direction}, but by then no network of the model "
                "translates that; name the others under directions, or remove continues"
            )
        if owner not in start:
            raise InputError(
                f"{episode.name} cannot continue {direction} together with directions that other "
                "episodes trained; give it an episode of its own"
            )
    for direction, trained in episode.taught.items():
        [english], [code] = {*trained} - {*direction}, {*direction} - {*trained}
        if graph.owner(Direction(english, code), start) is None:
            raise InputError(
                f"{episode.name} teaches {direction}, but the weights that it starts from do not "
                f"translate {english}-{code}; train that first, or remove {code} from teach"
            )
        cannot_read = imported.framing.split and code not in graph.nodes[start[-1]].sources
        if cannot_read and code == direction.source:
            raise InputError(
                f"{episode.name} teaches {direction}, but the model has no tokens to read {code}; "
                f"leave {trained} out of directions, or train a direction from {code} first"
            )


def _check_directions(entry: Base | Episode, graph: OverlayGraph) -> None:
    """Refuse a corpus that is of no use in any direction, or in one that the plan names."""
    for corpus in entry.corpora:
        unable = [direction for direction in corpus.used_directions if not graph.covers(direction)]
        if unable and (corpus.directions or unable == corpus.used_directions):
            source, target = unable[0]
            if not any(source in node.sources for node in graph.nodes):
                lacks = f"read {source}"
            elif not any(target in node.targets for node in graph.nodes):
                lacks = f"write {target}"
            else:
                lacks = f"get from {source} to {target}, even through a third language"
            raise InputError(
                f"{entry.name} scores {unable[0]}, but by then the model cannot {lacks}; "
                "train that in an episode first"
            )


def check_methods(plan: Plan) -> None:
    """Refuse a method that does not suit the base: only a modular one takes new modules."""
    earlier = plan.base.trained
    for episode in plan.episodes:
        if plan.base.modular != episode.method_class.modular:
            raise InputError(
                f"{episode.name}: {episode.method} does not suit this base; "
                "method: modules goes with architecture: m2, and all others with shared"
            )
        encoders, decoders = {d.source for d in earlier}, {d.target for d in earlier}
        for direction in episode.trained if plan.base.modular else ():
            if direction.source in encoders and direction.target in decoders:
                raise InputError(
                    f"{episode.name} trains {direction}, whose modules exist and are frozen; "
                    "leave it out, or move that text to the base"
                )
        earlier = earlier + episode.trained
