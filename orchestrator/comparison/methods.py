"""Compares methods. Their versions go into a model of their own, and none is promoted."""

from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.comparison.entrants import Entrant, entrants_of, plan_of
from orchestrator.comparison.results import Results, results_of
from orchestrator.controller.dependencies import check_methods
from orchestrator.controller.planning import resolve_plan
from orchestrator.controller.release import give_verdict
from orchestrator.controller.scheduler import make_versions
from orchestrator.episode.runner import Runner
from orchestrator.errors import InputError
from orchestrator.plan.schema import Plan
from orchestrator.progress import Watcher
from orchestrator.store.models import StoredModel
from orchestrator.store.records import Version

Announcer = Callable[[str, str], None]  # an entrant, and the label of a version that it reached


@dataclass(frozen=True)
class MethodComparison:
    """The episodes of `plan` from the one at `first` on, once for each entrant."""

    plan: Plan
    first: int
    entrants: list[Entrant]
    trials: int
    model: StoredModel

    @classmethod
    def of(
        cls, plan: Plan, methods: str, start: str | None, trials: int, model: StoredModel
    ) -> "MethodComparison":
        names = [episode.name for episode in plan.episodes]
        if not names:
            raise InputError("the plan has no episode on which to compare methods")
        if start and start not in names:
            raise InputError(f"the plan has no episode {start!r}; it has {', '.join(names)}")
        first = names.index(start) if start else 0
        return cls(plan, first, entrants_of(methods, plan.episodes[first:]), trials, model)

    @property
    def compared(self) -> StoredModel:
        return compared_model(self.model)

    def check(self, watch: Watcher) -> None:
        """Read all input, and write nothing."""
        plans = [
            plan_of(entrant, self.plan, self.first, self.trials, ()) for entrant in self.entrants
        ]
        for plan in plans:
            check_methods(plan)
        resolve_plan(plans[0], self.model, watch)

    def run(self, runner: Runner, announce: Announcer) -> Results:
        shared = self.plan.model_copy(update={"episodes": self.plan.episodes[: self.first]})
        self._copy(versions_of(runner, shared, self.model))
        made: dict[Entrant, list[Version]] = {}  # the common parent, then its own versions
        for entrant in sorted(self.entrants, key=lambda entrant: entrant.method != "bvp"):
            reference = entrant.size_reference(made)
            ratios = (
                [version.pruned_percent for version in made[reference][1:]] if reference else []
            )
            plan = plan_of(entrant, self.plan, self.first, self.trials, ratios)
            made[entrant] = versions_of(runner, plan, self.compared)[self.first :]
            for version in made[entrant]:
                give_verdict(plan, self.compared, version)
            announce(str(entrant), self.compared.label(made[entrant][-1].version))
        return results_of(self.compared, {entrant: made[entrant] for entrant in self.entrants})

    def _copy(self, ancestry: list[Version]) -> None:
        """Copy the common parent and its ancestors into the compared model, once."""
        with self.compared.claim():
            copies = {version.created: version.version for version in self.compared.versions()}
            parent = None
            for version in ancestry:
                number = copies.get(version.created) or self.compared.next_number()
                if version.created not in copies:
                    stored = self.model.manifest(version.version)
                    folder = self.model.version_folder(version.version)
                    files = [folder / name for name in version.files]
                    self.compared.add(
                        stored.changed(version=number, parent=parent, memory=[]), files
                    )
                parent = number


def compared_model(model: StoredModel) -> StoredModel:
    """The model that holds a comparison's versions, apart from the real ones."""
    return model.store.model(f"{model.name}-compared")


def versions_of(runner: Runner, plan: Plan, model: StoredModel) -> list[Version]:
    versions: list[Version] = []

    def keep(version: Version, is_new: bool) -> bool:
        versions.append(version)
        return True  # whatever the gate would say

    make_versions(plan, model, runner, keep)
    return versions
