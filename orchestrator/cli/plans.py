"""The `run` command."""

from pathlib import Path

from orchestrator.cli.console import err, out, store_option, watching
from orchestrator.cli.deploy import endpoint_of, leave_serving
from orchestrator.cli.status import print_findings, print_status, print_trials
from orchestrator.cluster.runner import RayRunner
from orchestrator.controller.release import is_due
from orchestrator.controller.run import run_plan
from orchestrator.errors import GateRefusal, InputError, LingraftError
from orchestrator.plan.loader import load_plan
from orchestrator.plan.schema import Plan
from orchestrator.store.models import Store, StoredModel
from orchestrator.store.records import Version


def run(path: Path, store: Store, promote: bool = True) -> None:
    plan = load_plan(path)
    model, endpoint = store.model(plan.model), endpoint_of(plan)
    if store.path and "working_dir_files" in store.path.parts:
        raise InputError(
            "the store would lie in the job's working folder, which Ray deletes; set "
            "LINGRAFT_STORE or --store to s3://bucket/folder"
        )
    refusal = None
    try:
        _work_through(plan, model, promote)
    except GateRefusal as error:
        refusal = error
    except KeyboardInterrupt:
        raise LingraftError("interrupted; the same command goes on from here") from None
    if endpoint and not promote:
        out.print("No endpoint was deployed or changed; a run without --no-promote does that.")
    elif endpoint and model.production():
        leave_serving(plan, model, endpoint)
    if refusal:
        raise refusal


def _work_through(plan: Plan, model: StoredModel, promote: bool) -> None:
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
        err.print(f"{version.episode}: {model.label(version.version)} {state}", style="bold")
        record(model)

    refusal = None
    try:
        with watching() as watch, RayRunner(plan, watch) as runner:
            run_plan(plan, model, runner, announce, promote)
    except GateRefusal as error:
        refusal = error
    finally:
        for version in made:
            if len(version.trials) > 1:
                print_trials(version)
        if versions:
            print_status(model, versions)
    standings = model.standings(version.version for version in versions)
    accepted = [version for version in versions if standings[version.version].is_accepted]
    for version in accepted:  # the refusal has the findings of the others
        print_findings(model, version)
    serving = [version.version for version in model.ancestry(model.production())[-1:]]
    if accepted and (last := accepted[-1]).version not in serving:
        label = model.label(last.version)
        command = f"lingraft promote {label}{store_option(model.store)}"
        if not promote and is_due(plan, model, last):
            out.print(f"Production is unchanged. To put {label} into it: {command}")
            out.print("The next run or add without --no-promote promotes it too.")
        elif not refusal:
            out.print(f"The plan's last version is not in production: {command}")
    if refusal:
        raise refusal


def record(model: StoredModel) -> None:
    """Update MLflow. The store is the truth, so a failure here loses nothing and stops nothing."""
    from orchestrator.tracking.mirror import mirror

    try:
        mirror(model)
    except Exception as error:
        err.print(f"warning: MLflow was not updated, and the next run will catch up: {error}")
