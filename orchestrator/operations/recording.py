"""Brings MLflow up to date after an operation."""

from orchestrator.operations.reporter import Reporter
from orchestrator.store.models import StoredModel


def record(model: StoredModel, reporter: Reporter) -> None:
    """The store is the truth, so a failure here loses nothing and stops nothing."""
    from orchestrator.tracking.deleting import drop_deleted
    from orchestrator.tracking.mirror import mirror

    try:
        drop_deleted(model)
        mirror(model)
    except Exception as error:
        reporter.warn(f"MLflow was not updated, and the next run will catch up: {error}")
