"""Holds a version on another base against production, of which it inherits nothing."""

from collections.abc import Callable
from functools import partial

from orchestrator.controller.kept_plans import as_plan
from orchestrator.corpora.heldout import load_held_out
from orchestrator.episode.runner import Runner
from orchestrator.errors import GateRefusal, InputError
from orchestrator.evaluation.gate import Finding, losses
from orchestrator.plan.gate import Gate
from orchestrator.progress import Progress, Watcher
from orchestrator.store.garbage import OUTPUTS
from orchestrator.store.models import StoredModel
from orchestrator.store.path import StorePath
from orchestrator.store.records import (
    HEADER_FILE,
    Assessment,
    Guard,
    Record,
    Sample,
    Verdict,
    Version,
)


class AgainstProduction(Record):
    """What a version loses on the validation text of the version that it would replace."""

    production: str  # its label
    guards: list[Guard]
    lacking: list[str]  # the directions that it does not translate at all

    def reasons(self, gate: Gate) -> list[str]:
        """Why the gate holds the version back, if it does."""
        return [
            f"it has another base than {self.production}, and {finding.text}; train that "
            f"direction in an episode, or give the gate retire: [{guard.entry}/{guard.direction}]"
            for guard, finding in self._findings(gate)
            if finding.holds_back
        ]

    def added_to(self, verdict: Verdict, gate: Gate) -> Verdict:
        findings = self._findings(gate)
        faults = [guard for guard, finding in findings if finding.holds_back]
        changes = [f"{guard.direction} {0 - guard.bleu:+.1f} BLEU" for guard in self.guards]
        changes += [f"{direction} is no longer translated" for direction in self.lacking]
        summary = ", ".join(changes) or "that has no validation text, so nothing was compared"
        return verdict.changed(
            passed=verdict.passed and not faults,
            checks=[*verdict.checks, *(finding.check for _, finding in findings)],
            reasons=[*verdict.reasons, *self.reasons(gate)],
            notes=[*verdict.notes, f"against {self.production}, on another base: {summary}"],
            worst=verdict.worst or next((guard.worse for guard in faults), []),
        )

    def _findings(self, gate: Gate) -> list[tuple[Guard, Finding]]:
        measured = Assessment(scores={}, forgetting={}, samples=[], guards=self.guards)
        return list(zip(self.guards, losses(measured, [], gate), strict=True))


def moves_base(model: StoredModel, version: Version) -> bool:
    """Whether the version is newer than the weights in production, and has another base."""
    serving = model.ancestry(model.production())
    return _has_another_base(model, version) and version.version > serving[-1].version


def require_safe_move(
    model: StoredModel, number: int, runner: Runner, warn: Callable[[str], None] = lambda text: None
) -> None:
    """Raises if a version that was never in production loses too much against another base there.

    Only the verdict of a plan's last version says so, and production may have changed since.
    """
    if not _needs_comparing(model, number):
        return
    against = against_production(model, model.ancestry(number)[-1], runner)
    label, gate = model.label(number), _gate_of(model, number)
    if gate.enforce and (reasons := against.reasons(gate)):
        raise GateRefusal(
            f"the gate holds {label} back (lingraft promote {label} --force overrules it):"
            + "".join(f"\n  - {reason}" for reason in reasons)
        )
    if against.lacking:
        warn(f"{label} lacks {', '.join(against.lacking)}, which {against.production} translates")


def is_safe_move(model: StoredModel, number: int) -> bool:
    """Whether `require_safe_move` is known to allow a version. Nothing is measured."""
    if not _needs_comparing(model, number) or not (gate := _gate_of(model, number)).enforce:
        return True
    against = AgainstProduction.find(_comparison_file(model, model.ancestry(number)[-1]))
    return against is not None and not against.reasons(gate)


def _needs_comparing(model: StoredModel, number: int) -> bool:
    version, seen = model.ancestry(number)[-1], model.promotions()
    has_served = {number, version.version} & {*seen.stack, *seen.withdrawn}
    return not has_served and _has_another_base(model, version)


def _gate_of(model: StoredModel, number: int) -> Gate:
    gate = as_plan(kept.content).gate if (kept := model.kept_plan(number)) else Gate()
    if verdict := model.verdict(model.ancestry(number)[-1].version):  # older stores have no plan
        limit = verdict.limits.get("max_forgetting", gate.max_forgetting)
        return gate.model_copy(update={"max_forgetting": limit, "enforce": verdict.enforced})
    return gate


def _has_another_base(model: StoredModel, version: Version) -> bool:
    serving, base = model.ancestry(model.production()), model.ancestry(version.version)[0]
    return bool(serving) and serving[0].files[HEADER_FILE] != base.files[HEADER_FILE]


def against_production(model: StoredModel, version: Version, runner: Runner) -> AgainstProduction:
    serving = model.ancestry(model.production())[-1]
    if not (found := AgainstProduction.find(file := _comparison_file(model, version))):
        found = runner.compute(partial(_measure, model, serving, version))
        found.write(file)
    return found


def _comparison_file(model: StoredModel, version: Version) -> StorePath:
    serving = model.ancestry(model.production())[-1]
    return model.stages.file(OUTPUTS, "against production", serving.identity, version.identity)


def _measure(
    model: StoredModel, serving: Version, version: Version, watch: Watcher
) -> AgainstProduction:
    from orchestrator.engines.pool import EnginePool  # imports torch
    from orchestrator.engines.translator import Translator
    from orchestrator.evaluation import metrics
    from orchestrator.evaluation.evaluator import Evaluator
    from orchestrator.evaluation.worst import worst_lines

    pool = EnginePool(memory=0)
    old, new = (Translator.of(model, one.version, pool) for one in (serving, version))
    texts, guards, lacking = load_held_out(old.lineage.folders)["valid"], [], []
    task = f"{version.episode}: against {model.label(serving.version)}"
    for done, (direction, pairs) in enumerate(texts.items()):
        watch(Progress(task, done, len(texts), name := str(direction)))
        try:
            renamed = new.lineage.direction(*direction)  # another base may have other codes
        except InputError:
            lacking.append(name)
            continue
        evaluator = Evaluator(old, new, {"valid": {direction: pairs, renamed: pairs}}, model.stages)
        before = evaluator.outputs(old, "valid", direction)
        translations = evaluator.translations(new, "valid", renamed)
        after = [translation.candidates[0] for translation in translations]
        lines = [
            Sample(direction=name, source=pair[0], reference=pair[1], output=output, before=earlier)
            for pair, output, earlier in zip(pairs, after, before, strict=True)
        ]
        loss = metrics.forgetting(before, after, [pair[1] for pair in pairs], direction.target)
        guards.append(
            Guard(
                **dict(loss.changed(bleu=min(loss.bleu, 100))),  # a perfect BLEU rounds to over 100
                version=serving.version,
                direction=name,
                entry=serving.assessment.valid_of.get(name, serving.episode),
                is_general=False,
                sentences=len(pairs),
                score=evaluator.bleu_stats("valid", renamed).score(),
                worse=worst_lines(lines, translations).get("worse", []),
            )
        )
    watch(Progress(task, len(texts), len(texts), finished=True))
    return AgainstProduction(
        production=model.label(serving.version), guards=guards, lacking=lacking
    )
