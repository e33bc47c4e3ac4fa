"""The keys by which several methods state how many weights to train."""

from typing import Self

from pydantic import model_validator

from orchestrator.families.shape import Shape
from orchestrator.methods.method import Method
from orchestrator.plan.settings import Percent


class Percentiles(Method):
    """The paper's two percentages of a matrix."""

    a: Percent = 25  # the smallest weights, which the old directions need least
    b: Percent = 25  # the weights that the probe moved most

    size_keys = ("ratio", "rank", "b", "a")

    @property
    def percent(self) -> float:
        """About as many weights as BVP takes, whose two criteria choose almost independently."""
        return self.a * self.b / 100

    def trained_share(self, shape: Shape) -> float:
        return self.percent / 100


class Ratio(Percentiles):
    """A percentage of the matrices' weights, stated directly or through `a` and `b`."""

    ratio: Percent | None = None

    @property
    def percent(self) -> float:
        return self.ratio or super().percent


class RatioOfSmallest(Ratio):
    """A ratio that is chosen from among the a% smallest weights."""

    @model_validator(mode="after")
    def _fits_into_a(self) -> Self:
        if self.percent > self.a:
            raise ValueError(f"{self.name} takes its ratio out of a; raise a, or lower ratio")
        return self
