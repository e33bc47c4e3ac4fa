"""Single-direction models, the shared model and M2, each trained on the base's text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from orchestrator.comparison.methods import Announcer, compared_model, versions_of
from orchestrator.comparison.results import EntrantResult, Quality, Results, bleu_stats_of, gate_of
from orchestrator.controller.planning import resolve_plan
from orchestrator.controller.release import give_verdict
from orchestrator.corpora.corpus import read_corpora
from orchestrator.corpora.reserved import Reserved
from orchestrator.episode.runner import Runner
from orchestrator.errors import InputError
from orchestrator.evaluation.metric import SentenceStats, paired_p
from orchestrator.languages import Direction
from orchestrator.methods.modular_training import batches_per_step
from orchestrator.overlays.modules import modules_of
from orchestrator.plan.schema import Plan
from orchestrator.plan.settings import Training
from orchestrator.progress import Watcher
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

KINDS = ("single", "shared", "m2")


@dataclass(frozen=True)
class BaseComparison:
    """Kinds of base, started alike. Each sees as much of a direction as the plan's own base."""

    plan: Plan
    kinds: list[str]
    model: StoredModel

    @classmethod
    def of(
        cls, plan: Plan, methods: str, start: str | None, model: StoredModel
    ) -> "BaseComparison | None":
        """The comparison that `methods` asks for, or None if it names no kind of base."""
        names = list(dict.fromkeys(name.strip() for name in methods.split(",")))
        if set(names).isdisjoint(KINDS):
            return None
        if stray := [name for name in names if name not in KINDS]:
            raise InputError(
                f"{', '.join(KINDS)} are bases, and {stray[0]} is not; compare it apart"
            )
        if start:
            raise InputError("--start names an episode, and bases are compared without any")
        if plan.base.pretrained:
            raise InputError("bases are trained to be compared, and this plan's is pretrained")
        return cls(plan, names, model)

    def check(self, watch: Watcher) -> None:
        """Read all input, and write nothing."""
        resolve_plan(self.plans_of("shared")[0], compared_model(self.model), watch)

    def run(self, runner: Runner, announce: Announcer) -> Results:
        compared, runs = compared_model(self.model), dict[str, list[Version]]()
        for kind in self.kinds:
            for plan in self.plans_of(kind):
                [version] = versions_of(runner, plan, compared)
                give_verdict(plan, compared, version)
                runs.setdefault(kind, []).append(version)
                announce(kind, compared.label(version.version))
        return _results_of(compared, runs, self.plan.base.trained)

    def plans_of(self, kind: str) -> list[Plan]:
        base = self.plan.base
        batches = base.settings.max_steps * _batches_per_step(base.trained, base.modular)
        if kind != "single":
            steps = batches / _batches_per_step(base.trained, modular=kind == "m2")
            return [self._plan(kind, steps)]
        # A modular model of one direction is one encoder and one decoder.
        return [
            self._plan(
                "m2",
                batches * share,
                corpora=[
                    c.narrowed(direction) for c in base.corpora if direction in c.used_directions
                ],
            )
            for direction, share in self._shares.items()
        ]

    def _plan(self, architecture: str, steps: float, **more: Any) -> Plan:
        base = self.plan.base
        budget = {"max_steps": round(steps), "temperature": base.settings.temperature}
        changes = {"training": Training.model_validate(base.training.given() | budget)} | more
        if architecture != base.architecture and base.vocabulary_size:
            changes["vocabulary_size"] = base.pieces * 2 if base.modular else base.pieces // 2
        changes["init_std"] = base.init_std or base.size.width**-0.5  # without it, M2 is slow
        changed = base.model_copy(update=changes | {"architecture": architecture})
        return self.plan.model_copy(update={"base": changed, "episodes": ()})

    @cached_property
    def _shares(self) -> dict[Direction, float]:
        """Each direction's share of the sentence pairs that training draws."""
        base, pairs = self.plan.base, Counter[Direction]()
        for corpus in read_corpora(base.corpora, self.plan.folder, Reserved()):
            for direction in corpus.spec.used_directions if corpus.spec.train else ():
                pairs[direction] += corpus.stats["train"].kept
        power = 0 if base.settings.sampling == "round_robin" else 1 / base.settings.temperature
        weights = {
            direction: (count / pairs.total()) ** power for direction, count in pairs.items()
        }
        return {direction: weight / sum(weights.values()) for direction, weight in weights.items()}


def _batches_per_step(directions: Sequence[Direction], modular: bool) -> float:
    return batches_per_step(directions, modules_of(directions)) if modular else 1


def _results_of(
    model: StoredModel, runs: dict[str, list[Version]], directions: list[Direction]
) -> Results:
    tested = {
        direction
        for made in runs.values()
        for v in made
        for direction in v.assessment.scores["test"]
    }
    split = "test" if tested >= set(map(str, directions)) else "valid"
    entrants, first = [], list[SentenceStats]()
    for kind, made in runs.items():
        owners = {direction: version for version in made for direction in version.trained}
        scores = {
            str(direction): owners[direction].assessment.scores[split][str(direction)]
            for direction in directions
        }
        stats = [
            t
            for direction in directions
            for t in bleu_stats_of(model, owners[direction], split, [direction])
        ]
        entrants.append(
            EntrantResult(
                entrant=kind,
                method=kind,
                version=model.label(made[0].version) + "".join(f", @{v.version}" for v in made[1:]),
                groups={"new": Quality.mean(list(scores.values()))},
                directions={
                    direction: Quality.mean([score]) for direction, score in scores.items()
                },
                episodes={},
                p_value=paired_p(stats, first) if first else None,
                pruned_percent=0,
                added_bytes=sum(version.added_bytes for version in made),
                seconds=sum(version.seconds for version in made),
                gate=gate_of(model, made),
                chosen=[version.settings for version in made],
            )
        )
        first = first or stats
    return Results(split=split, parent={}, entrants=entrants)
