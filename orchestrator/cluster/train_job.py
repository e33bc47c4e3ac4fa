"""The Ray Train job, which goes on from the phase's checkpoint when it loses a worker.

Ray Train places the workers and restarts them. The checkpoints are our own, and kept in the
store, because a phase must resume from the same ones under Ray Tune and without Ray. Besides,
`ray.train.report` halts every worker, and a killed worker can lose the checkpoint it just reported.

Ray Train's controller imports this module, and so torch is imported only where workers run.
"""

import gc
import os
import uuid
from functools import partial
from typing import Any

import ray
from ray import cloudpickle, train
from ray.exceptions import RayActorError
from ray.train.backend import BackendConfig
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from orchestrator.cluster.hardware import Hardware
from orchestrator.cluster.relay import user_error
from orchestrator.errors import LingraftError
from orchestrator.progress import Progress
from orchestrator.runtime import quick_imports

_FRUITLESS_ATTEMPTS = 3  # give up after so many failures without a newer checkpoint
_MINUTES_FOR_NODES = 120  # Ray Train asks for its workers once a minute
_MINUTES_FOR_A_TURN = 14 * 24 * 60  # another episode's trials may fill the cluster for days


def run_job(dispatcher: Any, hardware: Hardware, shares_cluster: bool, scratch: str) -> None:
    os.environ["RAY_TRAIN_ENABLE_PREEMPTION_WATCHER"] = "0"  # no worker reads its notices
    os.environ["RAY_CHDIR_TO_TRIAL_DIR"] = "0"  # scoring may run a command by a relative path
    backend = BackendConfig()
    if hardware.workers > 1:
        from orchestrator.cluster.rendezvous import NoProcessGroup

        backend = NoProcessGroup()
    trainer = DataParallelTrainer(  # the base of TorchTrainer, whose module imports torch
        partial(_take_orders, dispatcher, hardware.workers),
        backend_config=backend,
        scaling_config=train.ScalingConfig(
            num_workers=hardware.workers,
            use_gpu=hardware.per_worker.gpus > 0,
            resources_per_worker=hardware.per_worker.resources,
        ),
        run_config=train.RunConfig(  # type: ignore[call-arg]  # mypy sees the V1 classes
            name=f"lingraft-{uuid.uuid4().hex}",
            storage_path=scratch,
            worker_runtime_env={"env_vars": hardware.environment},
            callbacks=[_RetryLostWorkers(dispatcher)],  # type: ignore[list-item]
            failure_config=train.FailureConfig(  # type: ignore[call-arg]
                max_failures=-1,
                controller_failure_limit=(
                    _MINUTES_FOR_A_TURN if shares_cluster else _MINUTES_FOR_NODES
                ),
            ),
        ),
    )
    try:
        trainer.fit()
    except train.ControllerError as error:
        if isinstance(cause := user_error(error.controller_failure), LingraftError | OSError):
            raise cause from None
        raise LingraftError(f"training could not start: {error}") from error


def _take_orders(dispatcher: Any, workers: int) -> None:
    """A worker's loop. A lone worker stays until it is released; several end after one order."""
    with quick_imports():  # while the first order is being prepared
        import torch
        import transformers.modeling_utils  # noqa: F401

        from orchestrator.cluster.rendezvous import rendezvous_address

    rank = train.get_context().get_world_rank()
    while order := ray.get(dispatcher.next_order.remote()):
        # The broadcast waits for all ranks, so each has the order before rank 0 answers it.
        address = broadcast_from_rank_zero(rendezvous_address()) if workers > 1 else None
        result = ray.get(order[0]).work(rank, address)
        if rank == 0:
            ray.get(dispatcher.answer.remote(cloudpickle.dumps(result)))
        if workers > 1:
            return
        del result
        gc.collect()  # a network may linger in a reference cycle
        torch.cuda.empty_cache()  # CTranslate2 cannot use what torch has cached


class _RetryLostWorkers(train.UserCallback):
    """Ends the job, by raising, on what a retry cannot mend, such as a NaN loss or a full disk."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._lost_at: dict[object, list[int]] = {}  # the steps, for each order

    def after_exception(self, run_context: object, worker_exceptions: dict[int, Exception]) -> None:
        errors = list(worker_exceptions.values())
        if any(map(_was_preempted, errors)):  # a spot node was taken back, which may happen often
            return
        for error in errors:
            if isinstance(error, LingraftError | OSError):
                raise error
        for reference in ray.get(self._dispatcher.current_order.remote()):  # none while idle
            order, lost_at = ray.get(reference), self._lost_at.setdefault(reference, [])
            lost_at.append(step := order.saved_step())
            if lost_at.count(step) >= _FRUITLESS_ATTEMPTS:
                raise LingraftError(f"{order.title} keeps failing: {errors[0]!r}")
            note = f"lost a worker; going on from step {step}"
            order.watch(
                Progress(f"{order.title}, attempt {len(lost_at)}", note=note, finished=True)
            )


def _was_preempted(error: Exception) -> bool:
    cause = getattr(error, "health_check_failure", error)
    return isinstance(cause, RayActorError) and cause.preempted
