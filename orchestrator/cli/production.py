"""The commands that move production: `promote` and `rollback`."""

from orchestrator.cli.console import err, out, warn_if_refused
from orchestrator.cli.plans import record
from orchestrator.controller import release
from orchestrator.errors import InputError
from orchestrator.runtime import quick_imports
from orchestrator.store.models import StoredModel


# These commands mostly import torch and MLflow, whose objects live until the process ends.
@quick_imports()
def promote(model: StoredModel, number: int | None, force: bool) -> None:
    if number is None:
        raise InputError(f"say which version, as in {model.label(model.numbers()[-1])}")
    if not force:
        release.require_passed(model, number)
    release.promote(model, number, lambda text: err.print(f"warning: {text}"))
    warn_if_refused(model, number)
    out.print(f"{model.label(model.resolve(None))} is in production")
    record(model)


@quick_imports()
def roll_back(model: StoredModel, force: bool) -> None:
    number = release.roll_back(model, force, lambda text: err.print(f"warning: {text}"))
    out.print(f"{model.label(number)} is in production")
    record(model)
