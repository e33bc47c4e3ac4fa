"""The MLflow record of a store."""

from orchestrator.runtime import keep_local

keep_local()
