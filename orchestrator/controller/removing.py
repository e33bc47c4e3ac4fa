"""Makes a version without one of its languages, from the overlays that stay. Nothing is trained."""

from dataclasses import dataclass
from typing import Self

from orchestrator.controller.kept_plans import as_plan, narrowed
from orchestrator.controller.release import give_verdict, promote, refusal
from orchestrator.controller.remembering import carry_over
from orchestrator.controller.replacing import require_safe_move
from orchestrator.controller.scheduler import make_versions
from orchestrator.episode.runner import Runner
from orchestrator.errors import InputError
from orchestrator.languages import canonical
from orchestrator.overlays.lineage import Lineage
from orchestrator.plan.schema import Plan
from orchestrator.store.models import StoredModel
from orchestrator.store.records import KeptPlan, MemoryFile, Version


@dataclass(frozen=True)
class Removal:
    model: StoredModel
    start: int
    language: str
    episodes: list[Version]  # those that go: each trained the language, or is built on one that did
    staying: list[Version]
    kept: KeptPlan  # of the result
    remembered: list[MemoryFile]  # the pairs from `remember` that stay
    forgotten: list[MemoryFile]  # and those that go

    @classmethod
    def of(cls, model: StoredModel, start: int, code: str) -> Self:
        ancestry, label = model.ancestry(start), model.label(start)
        lineage = Lineage.open(model.overlay_folders(start))
        if not (language := lineage.vocabulary.find(code)):
            raise InputError(f"{label} has no {code}; it has {', '.join(lineage.languages)}")
        if language in lineage.overlays[0].vocabulary.languages:
            raise InputError(
                f"{language} is in the base of {label}, whose weights all languages share; only "
                "one that an episode added can be removed. Run a plan with another base"
            )
        if not (kept := model.kept_plan(start)):
            raise InputError(
                f"the store has no plan for {label}; run its plan once, which keeps it"
            )
        removed: dict[str, Version] = {}
        for version in ancestry:
            trains_it = any(language in direction for direction in version.trained)
            if trains_it or removed.keys() & version.built_on:
                removed[version.episode] = version
        staying = [version for version in ancestry if version.episode not in removed]
        rest = Lineage.open(model.version_folder(version.version) for version in staying)

        def can_score(languages: list[str]) -> bool:
            names = (lineage.vocabulary.find(one) or canonical(one) for one in languages)
            return set(rest.languages).issuperset(names)

        episodes = [
            keys | {"corpora": [spec for spec in keys["corpora"] if can_score(spec["languages"])]}
            for keys in kept.content["episodes"]
        ]
        remembered = model.remembered(start)
        return cls(
            model=model,
            start=start,
            language=language,
            episodes=[*removed.values()],
            staying=staying,
            kept=kept.changed(content=narrowed(kept.content | {"episodes": episodes}, staying)),
            remembered=[file for file in remembered if rest.covers(file.direction)],
            forgotten=[file for file in remembered if not rest.covers(file.direction)],
        )

    @property
    def plan(self) -> Plan:
        return as_plan(self.kept.content)

    def carry_out(self, runner: Runner, may_promote: bool) -> int:
        """Returns the version without the language, which may be one that the store had."""
        model, plan = self.model, self.plan
        # Start from the last version before the first removed episode, which is scored already.
        # It takes the remembered pairs. The episodes that stay after it are then added again.
        result = model.ancestry(self.episodes[0].parent)[-1]
        is_finished = result == self.staying[-1]
        if self.remembered or model.remembered(result.version):
            with model.claim():
                result = carry_over(model, self.remembered, result.version)
        remembered, made = model.remembered(result.version), []

        def judge(version: Version, is_new: bool) -> bool:
            if is_new or not model.verdict(version.version):
                content = narrowed(self.kept.content, model.ancestry(version.version))
                self.kept.changed(content=content).write(model.plan_file(version.version))
                give_verdict(plan, model, version, runner.watch)
            made.append(version)
            return True

        if not is_finished:
            make_versions(plan, model, runner, judge, remembered)
            result = made[-1]
            if model.remembered(result.version) != remembered:
                with model.claim():  # the store had that version, with other pairs
                    result = carry_over(model, self.remembered, result.version)
        with model.claim():
            model.note_removed(self.episodes)
        standing = model.standing(result.version, model.promotions().promoted(result.version))
        if standing.refused and not standing.is_accepted:
            remedy = f" (lingraft promote {model.label(result.version)} --force overrules it)"
            raise refusal(model, standing.refused, remedy)
        if may_promote:
            require_safe_move(model, result.version, runner)
            promote(model, result.version, runner=runner)
        return result.version
