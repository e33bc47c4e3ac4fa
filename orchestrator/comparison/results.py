"""What each entrant achieved, from its stored versions."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from orchestrator.comparison.entrants import Entrant
from orchestrator.corpora.heldout import load_held_out
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.evaluator import Evaluator
from orchestrator.evaluation.metric import SentenceStats, paired_p
from orchestrator.languages import Direction
from orchestrator.overlays.lineage import Lineage
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Record, Score, Settings, Version
from orchestrator.workspace.revisions import stored_tests


class Quality(Record):
    bleu: float
    chrf: float

    @classmethod
    def mean(cls, scores: Sequence[Score]) -> "Quality":
        return cls(bleu=fmean(s.bleu for s in scores), chrf=fmean(s.chrf for s in scores))


class EntrantResult(Record):
    """One entrant's scores and costs after its last episode."""

    entrant: str
    method: str
    version: str
    groups: dict[str, Quality]  # old, new and zero-shot directions, as far as there are any
    directions: dict[str, Quality]
    episodes: dict[str, list[float]]  # each episode's BLEU, in its version and in each later one
    p_value: float | None  # of its difference from the first entrant, on the new directions
    pruned_percent: float  # on average over the episodes
    added_bytes: int
    seconds: float
    gate: str
    chosen: list[Settings]


class Results(Record):
    split: str
    parent: dict[str, Quality]
    entrants: list[EntrantResult]


def results_of(model: StoredModel, runs: Mapping[Entrant, list[Version]]) -> Results:
    """The entrants' results. `runs` has, for each, the common parent and then its own versions.

    Scores are on test text if every scored direction has some. Zero-shot scores are of the direct
    route, where there is one.
    """
    parent, *first = next(iter(runs.values()))
    scores = first[-1].assessment.scores
    split = "test" if scores["valid"].keys() <= scores["test"].keys() else "valid"
    trained = list(dict.fromkeys(direction for version in first for direction in version.trained))
    new, known = list(map(str, trained)), _known(model.ancestry(parent.version))
    old = [
        direction
        for direction in parent.assessment.scores[split]
        if direction in known and direction not in new
    ]
    groups = {"old": old, "new": new, "zero-shot": [w for w in scores[split] if w not in old + new]}

    def quality(version: Version, directions: Sequence[str]) -> Quality:
        return Quality.mean(
            [version.assessment.direct(split)[direction] for direction in directions]
        )

    stats = [bleu_stats_of(model, versions[-1], split, trained) for versions in runs.values()]
    return Results(
        split=split,
        parent={"old": quality(parent, old)} if old else {},
        entrants=[
            EntrantResult(
                entrant=str(entrant),
                method=entrant.method,
                version=model.label(made[-1].version),
                groups={
                    name: quality(made[-1], directions)
                    for name, directions in groups.items()
                    if directions
                },
                directions={
                    direction: quality(made[-1], [direction]) for direction in scores[split]
                },
                episodes={
                    version.episode: [
                        quality(later, list(map(str, version.trained))).bleu for later in made[n:]
                    ]
                    for n, version in enumerate(made)
                },
                p_value=None if measured is stats[0] else paired_p(measured, stats[0]),
                pruned_percent=fmean(version.pruned_percent for version in made),
                added_bytes=sum(version.added_bytes for version in made),
                seconds=sum(version.seconds for version in made),
                gate=gate_of(model, made),
                chosen=[t.settings for v in made for t in v.trials if t.outcome == "chosen"],
            )
            for (entrant, (_, *made)), measured in zip(runs.items(), stats, strict=True)
        ],
    )


def gate_of(model: StoredModel, versions: Sequence[Version]) -> str:
    """The gate's answer for an entrant: `passed` only if all its versions did."""
    standings = model.standings(version.version for version in versions).values()
    return "passed" if all(standing.gate == "passed" for standing in standings) else "refused"


def _known(ancestry: Sequence[Version]) -> set[str]:
    """The directions that were trained, here or by the makers of a pretrained base."""
    base = ancestry[0]
    imported = base.assessment.scores["valid"] if base.method == "pretrained" else ()
    return {*imported, *(str(direction) for version in ancestry for direction in version.trained)}


def bleu_stats_of(
    model: StoredModel, version: Version, split: str, directions: list[Direction]
) -> list[SentenceStats]:
    translator = Translator.of(model, version.version, EnginePool(memory=0))
    tests = stored_tests(model, model.ancestry(version.version))
    held_out = load_held_out(translator.lineage.folders) | {"test": tests}
    evaluator = Evaluator(Translator(Lineage()), translator, held_out, model.stages)
    return [evaluator.bleu_stats(split, direction) for direction in directions]
