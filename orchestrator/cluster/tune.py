"""The trials of a search on Ray Tune. A trial that is not stopped is a finished model."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from orchestrator.cluster.hardware import Hardware
from orchestrator.cluster.relay import user_error
from orchestrator.cluster.rendezvous import rendezvous_address, run_worker
from orchestrator.episode.phases import Phase
from orchestrator.episode.runner import TrialRun
from orchestrator.episode.stopping import StopWhenBehind
from orchestrator.errors import LingraftError
from orchestrator.progress import Progress, Watcher
from orchestrator.store.records import Point
from orchestrator.training.loop import Diverged

_LOST_WORKERS = 10  # how many a trial may lose before it fails


class _TrialScheduler(FIFOScheduler):
    def __init__(self, rule: StopWhenBehind) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._rule = rule

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        go_on = "step" not in result or self._rule.observe(trial.config["index"], Point(**result))
        return self.CONTINUE if go_on else self.STOP


def run_trials(
    phases: Sequence[Phase], hardware: Hardware, watch: Watcher, stop_early: bool
) -> list[TrialRun]:
    # A Ray Train job inside each trial would be slow to start, and deadlock on small machines.
    def trainable(config: dict[str, int]) -> dict[str, object]:
        try:
            return {"diverged": not _run_trial(phases[config["index"]], hardware, watch)}
        except (LingraftError, OSError) as error:  # no use trying again
            return {"failure": user_error(error)}

    # Tune registers a function under its name for the whole job, and searches run side by side.
    trainable.__name__ = phases[0].output.name
    logging.getLogger("ray.tune.execution.tune_controller").disabled = True  # we report failures
    rule = StopWhenBehind([phase.settings for phase in phases], stop_early)
    with tempfile.TemporaryDirectory(prefix="lingraft-tune-") as scratch:
        results = tune.Tuner(
            tune.with_resources(
                trainable,
                tune.PlacementGroupFactory([hardware.per_worker.resources] * hardware.workers),
            ),
            param_space={"index": tune.grid_search(range(len(phases)))},
            tune_config=tune.TuneConfig(
                scheduler=_TrialScheduler(rule),
                reuse_actors=True,
                max_concurrent_trials=1 if any(phase.follows for phase in phases) else None,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                failure_config=tune.FailureConfig(max_failures=_LOST_WORKERS),
            ),
        ).fit()
        last = [results[i].metrics or {} for i in range(len(results))]
        if failure := next((m["failure"] for m in last if "failure" in m), None):
            raise failure
        if results.errors:
            raise LingraftError(f"a trial keeps failing: {results.errors[0]}")
    diverged = {metrics["config"]["index"] for metrics in last if metrics.get("diverged")}
    return [TrialRun(rule.curves[index], index in diverged) for index in range(len(phases))]


def _run_trial(phase: Phase, hardware: Hardware, watch: Watcher) -> bool:
    """Run a phase, reporting its validations to Tune. False if it diverged."""
    steps, reached = phase.settings.max_steps, 0

    def report(step: int, point: Point | None) -> None:
        nonlocal reached
        reached = step
        if point:
            tune.report(point.model_dump())

    try:
        if phase.output.exists():  # from an earlier run; other trials are compared with its curve
            for point in phase.curve:
                report(point.step, point)
        elif not phase.can_start:
            watch(Progress(phase.title, note="skipped: a larger one was stopped", finished=True))
        else:
            with _other_workers(phase, hardware) as address:
                run_worker(phase, hardware, 0, address, watch, report)
    except Diverged:
        watch(Progress(phase.title, reached, steps, "diverged", finished=True))
        return False
    except SystemExit:  # how Tune ends a trial
        watch(Progress(phase.title, reached, steps, "stopped: behind the best", finished=True))
        raise
    return True


@contextmanager
def _other_workers(phase: Phase, hardware: Hardware) -> Iterator[str]:
    """Start ranks 1 and up in the trial's placement group. Yields the rendezvous address."""
    address, group = rendezvous_address(), ray.util.get_current_placement_group()
    assert group
    followers = {
        rank: _Follower.options(  # type: ignore[attr-defined]
            scheduling_strategy=PlacementGroupSchedulingStrategy(group, rank),
            **hardware.per_worker.options,
        ).remote()
        for rank in range(1, hardware.workers)
    }
    try:
        # Rank 0 would wait in vain at the rendezvous for a worker that fails its checks.
        ray.get([follower.check.remote(hardware) for follower in followers.values()])
        for rank, follower in followers.items():
            follower.run.remote(phase, hardware, rank, address)
        yield address
    finally:
        for follower in followers.values():
            ray.kill(follower)


@ray.remote
class _Follower:
    def check(self, hardware: Hardware) -> None:
        hardware.configure_worker()

    def run(self, phase: Phase, hardware: Hardware, rank: int, address: str) -> None:
        run_worker(phase, hardware, rank, address)
