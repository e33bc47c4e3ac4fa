"""The Ray Serve endpoint."""

from orchestrator.runtime import keep_local

keep_local()
