"""What a plan requires of a worker. `demands.py` works it out, and `checks.py` tests it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.precision import Precision
from orchestrator.store.path import StorePath

if TYPE_CHECKING:  # the processes that only direct the work never import torch
    from orchestrator.training.memory import MemoryEstimate


class PhaseMemory(NamedTuple):
    """A training phase, as far as its memory goes."""

    title: str
    estimate: Callable[..., "MemoryEstimate"]  # given the `itemsize` of the device's precision
    share: float  # of the device, for each worker


@dataclass(frozen=True)
class Demands:
    """What a plan asks of a worker."""

    workloads: Sequence[PhaseMemory] = ()
    precisions: Sequence[Precision] = ("float32",)
    marker: StorePath | None = None  # a file that the controller has put into the store
