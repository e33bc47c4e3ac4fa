"""A training phase as a Ray Train job."""

import tempfile

from ray.train.backend import Backend
from ray.train.torch import TorchConfig
from ray.train.v2.api.config import FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.exceptions import TrainingFailedError
from ray.train.v2.torch.torch_trainer import TorchTrainer

from orchestrator.cluster.hardware import Hardware
from orchestrator.episode.phases import Phase
from orchestrator.errors import LingraftError
from orchestrator.progress import Watcher


class _Alone(TorchConfig):
    """One worker needs no process group, whose store listens on every address and queries DNS."""

    @property
    def backend_cls(self) -> type[Backend]:
        return Backend


def run_job(phase: Phase, hardware: Hardware, watch: Watcher) -> None:
    # The phase writes its result to the store, so Ray's own record of the run is scratch.
    with tempfile.TemporaryDirectory(prefix="lingraft-train-") as scratch:
        trainer = TorchTrainer(
            lambda: phase.run(watch),
            torch_config=_Alone(),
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
