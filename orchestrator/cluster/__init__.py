"""All that uses Ray Core, Train and Tune to do the work of a plan."""

from orchestrator.runtime import keep_local

keep_local()
