"""What each entrant achieved, from its stored versions."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from orchestrator.comparison.entrants import Entrant
from orchestrator.data.heldout import load_held_out
from orchestrator.engines.pool import EnginePool
from orchestrator.engines.translator import Translator
from orchestrator.evaluation.assessor import Assessor
from orchestrator.evaluation.metrics import Tally, chance_of_no_lead
from orchestrator.languages import Direction
from orchestrator.models.lineage import Lineage
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Record, Score, Settings, Version


class Quality(Record):
    bleu: float
    chrf: float

    @classmethod
    def mean(cls, scores: Sequence[Score]) -> "Quality":
        return cls(bleu=fmean(s.bleu for s in scores), chrf=fmean(s.chrf for s in scores))


class Standing(Record):
    """An entrant after its last episode."""

    entrant: str
    method: str
    version: str
    groups: dict[str, Quality]  # old, new and zero-shot directions, as far as there are any
    directions: dict[str, Quality]
    episodes: dict[str, list[float]]  # the BLEU of each one's directions, in each version since
    p_value: float | None  # that its new directions differ from the first entrant's by chance
    pruned_percent: float  # on average over the episodes
    added_bytes: int
    seconds: float
    gate: str
    chosen: list[Settings]


class Standings(Record):
    split: str
    parent: dict[str, Quality]
    entrants: list[Standing]


def standings(model: StoredModel, results: Mapping[Entrant, list[Version]]) -> Standings:
    """On test text if every scored direction has some. Zero-shot scores are without a pivot."""
    parent, *own = next(iter(results.values()))
    scores = own[-1].assessment.scores
    split = "test" if scores["valid"].keys() <= scores["test"].keys() else "valid"
    trained = list(dict.fromkeys(way for version in own for way in version.trained))
    new, known = list(map(str, trained)), _known(model.ancestry(parent.version))
    old = [way for way in parent.assessment.scores[split] if way in known and way not in new]
    groups = {"old": old, "new": new, "zero-shot": [w for w in scores[split] if w not in old + new]}

    def quality(version: Version, ways: Sequence[str]) -> Quality:
        return Quality.mean([version.assessment.direct(split)[way] for way in ways])

    tallies = [tallies_of(model, versions[-1], split, trained) for versions in results.values()]
    return Standings(
        split=split,
        parent={"old": quality(parent, old)} if old else {},
        entrants=[
            Standing(
                entrant=str(entrant),
                method=entrant.method,
                version=model.label(made[-1].version),
                groups={name: quality(made[-1], ways) for name, ways in groups.items() if ways},
                directions={way: quality(made[-1], [way]) for way in scores[split]},
                episodes={
                    version.episode: [
                        quality(later, list(map(str, version.trained))).bleu for later in made[n:]
                    ]
                    for n, version in enumerate(made)
                },
                p_value=None if tally is tallies[0] else paired_p(tally, tallies[0]),
                pruned_percent=fmean(version.pruned_percent for version in made),
                added_bytes=sum(version.added_bytes for version in made),
                seconds=sum(version.seconds for version in made),
                gate=gate_of(model, made),
                chosen=[t.settings for v in made for t in v.trials if t.outcome == "chosen"],
            )
            for (entrant, (_, *made)), tally in zip(results.items(), tallies, strict=True)
        ],
    )


def gate_of(model: StoredModel, versions: Sequence[Version]) -> str:
    return "passed" if all(model.gate(v.version) == "passed" for v in versions) else "refused"


def _known(ancestry: Sequence[Version]) -> set[str]:
    """The directions that were trained, here or by the makers of a pretrained base."""
    base = ancestry[0]
    imported = base.assessment.scores["valid"] if base.method == "pretrained" else ()
    return {*imported, *(str(way) for version in ancestry for way in version.trained)}


def tallies_of(
    model: StoredModel, version: Version, split: str, ways: list[Direction]
) -> list[Tally]:
    translator = Translator.of(model, version.version, EnginePool(memory=0))
    held_out = load_held_out(translator.lineage.folders)
    judge = Assessor(Translator(Lineage()), translator, held_out, model.stages)
    return [judge.tally(split, way) for way in ways]


def paired_p(first: list[Tally], second: list[Tally]) -> float:
    """Two-sided."""
    return min(1, 2 * min(chance_of_no_lead(first, second), chance_of_no_lead(second, first)))
