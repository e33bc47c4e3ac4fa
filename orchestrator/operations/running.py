"""Runs a plan: on Ray, with a record in MLflow, and on a cluster with an endpoint at the end."""

from pathlib import Path

from orchestrator.cluster.runner import RayRunner
from orchestrator.controller.kept_plans import missing_from
from orchestrator.controller.release import is_due
from orchestrator.controller.run import run_plan
from orchestrator.errors import GateRefusal, InputError
from orchestrator.operations import recording
from orchestrator.operations.deploy import endpoint_of, leave_serving
from orchestrator.operations.reporter import Reporter
from orchestrator.plan.loader import load_plan
from orchestrator.plan.schema import Plan
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import Version


def run(
    path: Path, store: Store, reporter: Reporter, promote: bool = True
) -> tuple[StoredModel, list[Version]]:
    """Returns the plan's model, and a version for each entry."""
    plan = load_plan(path)
    model, endpoint = store.model(plan.model), endpoint_of(plan)
    if store.path and "working_dir_files" in store.path.parts:
        raise InputError(
            "the store would lie in the job's working folder, which Ray deletes; set "
            "LINGRAFT_STORE or --store to s3://bucket/folder"
        )
    if lacking := [episode["name"] for episode in missing_from(plan, model)]:
        reporter.warn(
            f"production has {', '.join(lacking)}, which {path} and its versions lack; "
            "lingraft add takes such episodes into the plan"
        )
    versions, refusal = _work_through(plan, model, reporter, promote)
    if endpoint and not promote:
        reporter.say("No endpoint was deployed or changed; a run without --no-promote does that.")
    elif endpoint and model.production():
        leave_serving(plan, model, endpoint, reporter)
    if refusal:
        raise refusal
    return model, versions


def _work_through(
    plan: Plan, model: StoredModel, reporter: Reporter, promote: bool
) -> tuple[list[Version], GateRefusal | None]:
    versions: list[Version] = []
    made: list[Version] = []
    first_production = model.production()

    def announce(version: Version, is_new: bool) -> None:
        versions.append(version)
        standing = model.standing(version.version)
        runner.gauges.judged(version, standing)
        if is_new:
            made.append(version)
            state = standing.predicate
        elif standing.gate == "refused":
            state = f"is done already, and {standing.predicate}"
        else:
            state = "is done already"
        if model.production() == version.version != first_production:
            has_passed = is_new and standing.gate == "passed"
            state += " and is in production" if has_passed else "; it is now in production"
        reporter.note(f"{version.episode}: {model.label(version.version)} {state}", is_news=True)
        recording.record(model, reporter)

    refusal = None
    try:
        with reporter.watching() as watch, RayRunner(plan, watch) as runner:
            run_plan(plan, model, runner, announce, promote)
    except GateRefusal as error:
        refusal = error
    finally:
        if versions:
            reporter.show_versions(model, versions, made)
    standings = model.standings(version.version for version in versions)
    accepted = [version for version in versions if standings[version.version].is_accepted]
    serving = [version.version for version in model.ancestry(model.production())[-1:]]
    if accepted and (last := accepted[-1]).version not in serving:
        label = model.label(last.version)
        command = f"lingraft promote {label}{model.store.as_option}"
        if not promote and is_due(plan, model, last):
            reporter.say(f"Production is unchanged. To put {label} into it: {command}")
            reporter.say("The next run or add without --no-promote promotes it too.")
        elif not refusal:
            reporter.say(f"The plan's last version is not in production: {command}")
    return versions, refusal
