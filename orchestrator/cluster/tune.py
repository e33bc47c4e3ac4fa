"""Rival phases as Ray Tune trials. A trial that is not stopped is a finished model."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from orchestrator.cluster.hardware import Hardware
from orchestrator.cluster.teams import meeting_place, take_part
from orchestrator.episode.phases import Phase
from orchestrator.episode.runner import Attempt
from orchestrator.errors import LingraftError
from orchestrator.progress import Progress, Watcher
from orchestrator.store.records import Point
from orchestrator.training.loop import Diverged

GRACE = 0.2  # the share of its steps that every trial gets
MARGIN = 0.02  # nats per token: about 2% of perplexity
_LOST_WORKERS = 10  # that one trial outlives


class StopWhenBehind(FIFOScheduler):
    """Stops a trial whose validation loss trails the best seen at the same step by `MARGIN`.

    ASHA would stop a fixed share of the trials however close they are, and with them the small
    b that does as well as a large one, which is the very trial that we are looking for.
    """

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.curves: dict[int, list[Point]] = defaultdict(list)
        self._best: dict[tuple[int, int], float] = defaultdict(lambda: math.inf)

    def observe(self, index: int, point: Point, max_steps: int) -> bool:
        """Record a validation, and say whether the trial should go on."""
        # A trial that has lost a worker tells its curve again.
        self.curves[index] = [*(p for p in self.curves[index] if p.step < point.step), point]
        loss, rung = min(p.valid_loss for p in self.curves[index]), (point.step, max_steps)
        self._best[rung] = min(self._best[rung], loss)
        at_risk = GRACE * max_steps <= point.step < max_steps
        return not (at_risk and loss > self._best[rung] + MARGIN)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        if "step" not in result:
            return self.CONTINUE
        go_on = self.observe(trial.config["index"], Point(**result), result["max_steps"])
        return self.CONTINUE if go_on else self.STOP


def run_trials(phases: Sequence[Phase], hardware: Hardware, watch: Watcher) -> list[Attempt]:
    # A TorchTrainer inside each trial would cost half a minute and deadlock on small machines.
    def trainable(config: dict[str, int]) -> dict[str, object]:
        try:
            return {"diverged": not _attempt(phases[config["index"]], hardware, watch)}
        except (LingraftError, OSError) as error:  # no use trying again
            return {"failure": error}

    scheduler = StopWhenBehind()
    with tempfile.TemporaryDirectory(prefix="lingraft-tune-") as scratch:
        results = tune.Tuner(
            tune.with_resources(
                trainable, tune.PlacementGroupFactory([hardware.each.resources] * hardware.workers)
            ),
            param_space={"index": tune.grid_search(range(len(phases)))},
            tune_config=tune.TuneConfig(scheduler=scheduler, reuse_actors=True),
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
    return [Attempt(scheduler.curves[index], index in diverged) for index in range(len(phases))]


def _attempt(phase: Phase, hardware: Hardware, watch: Watcher) -> bool:
    """Run a phase, reporting its validations to Tune. False if it diverged."""
    steps, reached = phase.settings.max_steps, 0

    def report(step: int, point: Point | None) -> None:
        nonlocal reached
        reached = step
        if point:
            tune.report(point.model_dump() | {"max_steps": steps})

    try:
        if phase.output.exists():  # from an earlier run; its curve still sets the pace
            for point in phase.curve:
                report(point.step, point)
        else:
            with _followers(phase, hardware) as address:
                take_part(phase, hardware, 0, address, watch, report)
    except Diverged:
        watch(Progress(phase.title, reached, steps, "diverged", finished=True))
        return False
    except SystemExit:  # how Tune ends a trial
        watch(Progress(phase.title, reached, steps, "stopped: behind the best", finished=True))
        raise
    return True


@contextmanager
def _followers(phase: Phase, hardware: Hardware) -> Iterator[str]:
    """The trial's other workers, in the rest of its placement group. Gives their meeting place."""
    address, group = meeting_place(), ray.util.get_current_placement_group()
    assert group
    follow: Any = ray.remote(max_calls=1, max_retries=0)(take_part)
    tasks = [
        follow.options(
            scheduling_strategy=PlacementGroupSchedulingStrategy(group, rank),
            **hardware.each.options,
        ).remote(phase, hardware, rank, address)
        for rank in range(1, hardware.workers)
    ]
    try:
        yield address
    finally:
        for task in tasks:
            ray.cancel(task, force=True)
