"""From a stored version to production: the gate's verdict, and when a version is promoted."""

from collections.abc import Callable
from functools import partial

from orchestrator.controller.remembering import (
    forgotten_pairs,
    missed_corrections,
    with_corrections,
)
from orchestrator.controller.replacing import (
    AgainstProduction,
    against_production,
    is_safe_move,
    moves_base,
    require_safe_move,
)
from orchestrator.episode.runner import InProcessRunner, Runner
from orchestrator.errors import GateRefusal, InputError, LingraftError
from orchestrator.evaluation.gate import judge
from orchestrator.evaluation.worst import describe
from orchestrator.plan.schema import Plan
from orchestrator.progress import Watcher, unwatched
from orchestrator.store.models import StoredModel
from orchestrator.store.promotions import Production
from orchestrator.store.records import Verdict, Version
from orchestrator.store.standing import Standing


def release(
    plan: Plan,
    model: StoredModel,
    version: Version,
    runner: Runner,
    may_promote: bool = True,
) -> Standing:
    """Judge a version under the plan's gate, and promote it if it is accepted and due.

    Verdicts come from stored scores, so a changed gate takes effect without any training.
    """
    is_wanted, against = is_due(plan, model, version), None
    if moves_base(model, version):
        if version.episode == plan.entries[-1].name:
            against = against_production(model, version, runner)
        else:
            is_wanted = False  # only the whole plan can be expected to match production
    give_verdict(plan, model, version, runner.watch, against)
    standing = model.standing(version.version)
    if may_promote and standing.is_accepted and is_wanted:
        promote(model, version.version, runner=runner)
    return standing


def give_verdict(
    plan: Plan,
    model: StoredModel,
    version: Version,
    watch: Watcher = unwatched,
    against: AgainstProduction | None = None,
) -> Verdict:
    measurements = []
    if plan.gate.metrics:
        from orchestrator.evaluation.gate_metrics import measure_for_gate  # imports torch

        measurements = measure_for_gate(model, version, plan.gate.metrics, watch)
    curve = version.curves.get("train", [])
    verdict = judge(version.assessment, version.trained, plan.gate, curve, measurements)
    if against:
        verdict = against.added_to(verdict, plan.gate)
    model.set_verdict(version.version, verdict)
    return verdict


def promote(
    model: StoredModel,
    number: int,
    warn: Callable[[str], None] = lambda text: None,
    runner: Runner | None = None,
    unchecked: bool = False,
) -> None:
    """Put any version into production. If the gate holds it back, the move counts as forced.

    An `unchecked` move to another base is forced too, unless a comparison has already allowed it.
    """
    seen = model.promotions()
    is_accepted = model.standing(number, seen.promoted(number)).is_accepted
    forced = not is_accepted or (unchecked and not is_safe_move(model, number))
    (runner or InProcessRunner()).compute(partial(_try_out, model, number))
    if (promoted := with_corrections(model, number)) != number:
        warn(f"{model.label(promoted)} is {model.label(number)} with the pairs remembered since")
    forgotten = forgotten_pairs(model, promoted)
    model.move_production(seen, seen.promoted(promoted, forced))
    if forgotten:
        warn(
            f"{model.label(number)} lacks {forgotten:,} of the pairs that were remembered; to keep "
            "them, give them to lingraft remember again"
        )


def roll_back(
    model: StoredModel, force: bool = False, warn: Callable[[str], None] = lambda text: None
) -> int:
    """Go back to an earlier production version, and return it.

    Without `force` it is the latest one that the gate does not hold back.
    """
    seen = model.promotions()
    earlier = [(n, number) for n, number in enumerate(seen.stack[::-1]) if number != seen.current]
    if not earlier:
        raise InputError(f"{model.name} has no earlier production version to go back to")
    refusals = {n: _refusal_of(model, number, seen.rolled_back(n)) for n, number in earlier}
    allowed = [(n, number) for n, number in earlier if force or not refusals[n]]
    if not allowed:
        raise next(filter(None, refusals.values()))
    promotions, number = allowed[0]
    _try_out(model, number)
    model.move_production(seen, seen.rolled_back(promotions, forced=bool(refusals[promotions])))
    for skipped in dict.fromkeys(other for n, other in earlier if n < promotions):
        warn(f"skipped {model.label(skipped)}, which the gate refuses")
    if warning := model.gate_warning(number):
        warn(warning)
    return number


def require_passed(
    model: StoredModel,
    number: int,
    watch: Watcher = unwatched,
    warn: Callable[[str], None] = lambda text: None,
) -> None:
    """Raises unless the version may be promoted without `--force`."""
    wanted = model.promotions().promoted(number)
    if error := _refusal_of(model, number, wanted):
        raise error
    if not model.standing(number, wanted).is_accepted:
        raise InputError(f"the gate has not judged {model.label(number)} yet; run its plan again")
    require_safe_move(model, number, InProcessRunner(watch), warn)


def _refusal_of(model: StoredModel, number: int, wanted: Production) -> GateRefusal | None:
    """The gate's refusal of a version, if any, after the `wanted` move, which may undo a force."""
    standing = model.standing(number, wanted)
    if standing.refused is None or standing.is_accepted:
        return None
    included = "" if standing.refused == number else f"{model.label(number)} includes it; "
    return refusal(model, standing.refused, f" ({included}--force overrules the gate)")


def refusal(model: StoredModel, number: int, remedy: str = "") -> GateRefusal:
    production, verdict = model.production(), model.verdict(number)
    assert verdict
    state = f"production is {model.label(production)}" if production else "nothing is in production"
    reasons = "".join(f"\n  - {reason}" for reason in verdict.reasons)
    if verdict.worst:
        reasons += "\nSome of the worst lines:\n" + describe(verdict.worst)
    return GateRefusal(
        f"the gate refused {model.label(number)}; it is kept, and {state}{remedy}:{reasons}"
    )


def _try_out(model: StoredModel, number: int, watch: Watcher = unwatched) -> None:
    """Raise unless a version loads and translates, so that production never moves to it."""
    try:
        for file in model.memory(number):
            model.memory_path(file)  # checks it for damage
        if model.ancestry(number) != model.ancestry(model.production()):  # else only memory differs
            from orchestrator.engines.pool import EnginePool  # imports torch
            from orchestrator.engines.translator import Translator

            Translator.of(model, number, EnginePool()).try_out()
    except Exception as error:
        raise LingraftError(
            f"{model.label(number)} cannot be loaded, so production stays as it is: {error}"
        ) from error


def is_due(plan: Plan, model: StoredModel, version: Version) -> bool:
    """Whether promoting a version undoes no rollback, and drops no correction and no entry."""
    if version.version <= model.promotions().newest_promoted:
        return False
    if missed_corrections(model, version.version):  # adding them takes the lock that a run holds
        return False
    serving, included = model.ancestry(model.production()), model.ancestry(version.version)
    episodes = {v.episode for v in serving} - {v.episode for v in included}
    languages = _languages(serving) - _languages(included)
    return not any(e.name in episodes or languages.intersection(e.languages) for e in plan.entries)


def _languages(versions: list[Version]) -> set[str]:
    return {code for version in versions for direction in version.trained for code in direction}
