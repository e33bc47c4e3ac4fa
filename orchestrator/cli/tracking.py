"""The `mlflow` command."""

import shlex
import sys

from orchestrator.cli.console import out
from orchestrator.store.models import StoredModel
from orchestrator.tracking.deleting import drop_deleted
from orchestrator.tracking.experiment import tracking_uri, without_password
from orchestrator.tracking.mirror import mirror


def show_runs(model: StoredModel) -> None:
    drop_deleted(model)
    link, uri = mirror(model), tracking_uri(model.store)
    out.print(f"The runs, the trials and the masks of {model.name} are in MLflow:")
    if not uri.startswith("http"):
        store = shlex.quote(without_password(uri))
        out.print(f"  {shlex.quote(sys.executable)} -m mlflow server --backend-store-uri {store}")
    out.print(f"  {link}")
