"""`lingraft run`, as a script for `ray job submit -- python jobs/run_plan.py PLAN`."""

import sys

from orchestrator.cli.app import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
