"""Where a plan runs. Changing any of this retrains nothing."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from orchestrator.plan.settings import Count, Section

Pool = Annotated[str, Field(min_length=1)]  # a custom resource that only some nodes have


class Workers(Section):
    """The processes that share one batch. `cpus` and `gpus` are each one's."""

    workers: Count = 1
    gpus: Annotated[float, Field(ge=0)] | None = None
    cpus: Count | None = None
    pool: Pool | None = None

    @field_validator("gpus")
    @classmethod
    def _is_at_most_one(cls, gpus: float | None) -> float | None:
        if gpus and gpus > 1:
            raise ValueError("a worker drives one GPU; to use more, raise workers")
        return gpus


class Resources(Section):
    training: Workers = Workers()
    trials: Workers = Workers()  # keys left out are those of one `training` worker
    micro_batch_tokens: Count | None = None
    activation_checkpointing: bool = False
    fsdp: bool = False
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 300

    @model_validator(mode="after")
    def _ranks_have_a_card_each(self) -> Self:
        for key, wanted in {"training": self.training, "trials": self.each_trial}.items():
            if wanted.workers > 1 and wanted.gpus and wanted.gpus < 1:
                raise ValueError(
                    f"{key} has {wanted.workers} workers with {wanted.gpus:g} GPU each, but NCCL "
                    "refuses two workers on one card; set gpus to 1, or workers to 1"
                )
        return self

    @property
    def each_trial(self) -> Workers:
        given = self.trials.model_dump(exclude_unset=True)
        return self.training.model_copy(update={"workers": 1} | given)


class Serve(Section):
    """The endpoint that a run on a cluster leaves behind. The keys are `lingraft serve`'s."""

    enabled: bool = True
    host: str = "127.0.0.1"
    port: Annotated[int, Field(gt=0, le=65535)] = 8000
    allow_anonymous: bool = False
    max_replicas: Count | None = None
    gpus: Annotated[float, Field(ge=0, le=1)] = 0
    memory: Annotated[float, Field(ge=0)] = 8
    suggestions: bool = False
    pool: Pool | None = None
