"""A training phase as a Ray Train job."""

import tempfile

from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.torch import TorchTrainer

from orchestrator.cluster.hardware import Hardware
from orchestrator.episode.phases import Phase
from orchestrator.errors import LingraftError
from orchestrator.progress import Watcher


def run_job(phase: Phase, hardware: Hardware, watch: Watcher) -> None:
    # The phase writes its result to the store, so Ray's own record of the run is scratch.
    with tempfile.TemporaryDirectory(prefix="lingraft-train-") as scratch:
        trainer = TorchTrainer(
            lambda: phase.run(watch),
            scaling_config=ScalingConfig(
                num_workers=1, use_gpu=hardware.gpus > 0, resources_per_worker=hardware.resources
            ),
            run_config=RunConfig(
                name=phase.output.name,
                storage_path=scratch,
                failure_config=FailureConfig(max_failures=0, controller_failure_limit=2),
            ),
        )
        try:
            trainer.fit()
        except TrainingFailedError as error:
            cause = next(iter(getattr(error, "worker_failures", {}).values()), error)
            raise LingraftError(f"{phase.title} failed: {cause}") from error
