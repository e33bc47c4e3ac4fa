"""The controller, and how it uses Ray Train and Ray Tune."""

from orchestrator.runtime import keep_local

keep_local()
