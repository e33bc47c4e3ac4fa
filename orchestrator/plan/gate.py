"""The limits that a version must keep to be promoted."""

from typing import Annotated

from pydantic import Field

from orchestrator.plan.settings import Section


class MetricLimits(Section):
    """Limits in a metric of `evaluation/registry.py`, such as COMET."""

    min_score: Annotated[float, Field(ge=0, le=100)] | None = None
    max_forgetting: Annotated[float, Field(ge=0)] | None = None


class Gate(Section):
    """What a version must achieve on validation data to be promoted."""

    min_bleu: Annotated[float, Field(ge=0)] = 5
    min_lead: Annotated[float, Field(ge=-100, le=100)] = 2
    max_forgetting: Annotated[float, Field(ge=0)] = 0.5
    max_general_loss: Annotated[float, Field(ge=0)] = 1
    max_off_target: Annotated[float, Field(ge=0, le=100)] = 10
    min_intact: Annotated[float, Field(ge=0, le=100)] = 75
    max_looping: Annotated[float, Field(ge=0, le=100)] = 5
    max_int8_loss: Annotated[float, Field(ge=0)] = 0.3
    metrics: dict[str, MetricLimits] = {}
    retire: list[str] = []  # entries whose text no longer guards: `base`, or `base/en-de`
    enforce: bool = True  # if not, a version is judged, and promoted whatever the verdict

    @property
    def limits(self) -> dict[str, float]:
        """Every limit by its key, which for other metrics is such as `comet.min_score`."""
        return self.model_dump(exclude={"metrics", "retire", "enforce"}) | {
            f"{name}.{key}": limit
            for name, limits in self.metrics.items()
            for key, limit in limits.model_dump(exclude_none=True).items()
        }
