"""The endpoint that `run` leaves behind on a cluster."""

from orchestrator.errors import LingraftError
from orchestrator.operations.reporter import Reporter
from orchestrator.plan.schema import Plan
from orchestrator.runtime import cluster_address, in_ray_job
from orchestrator.serving.options import Keys, Options
from orchestrator.store.models import StoredModel


def endpoint_of(plan: Plan) -> Options | None:
    """The endpoint to deploy, if any: a job does by default, other runs only with `serve`."""
    serve = plan.serve
    if not (serve.enabled and cluster_address() and (in_ray_job() or _asks_for_it(plan))):
        return None
    settings = serve.model_dump(exclude={"enabled", "memory"})
    return Options(keys=Keys.from_environment(), memory=int(serve.memory * 1e9), **settings)


def leave_serving(plan: Plan, model: StoredModel, options: Options, reporter: Reporter) -> None:
    from orchestrator.serving.deployment import deploy

    try:
        reporter.say(f"{model.name} is served at {deploy(model, options)} on the head node")
    except LingraftError as error:
        if _asks_for_it(plan):
            raise
        reporter.warn(f"{model.name} is not served: {error}")


def _asks_for_it(plan: Plan) -> bool:
    return "serve" in plan.model_fields_set
