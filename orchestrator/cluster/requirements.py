"""What a plan requires of a worker. `demands.py` works it out, and `checks.py` tests it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from orchestrator.precision import Precision
from orchestrator.store.path import StorePath

if TYPE_CHECKING:  # the processes that only direct the work never import torch
    from orchestrator.episode.memory import EntryMemory


@dataclass(frozen=True)
class Demands:
    """What a plan asks of a worker."""

    entries: Sequence["EntryMemory"] = ()
    # For each role that devices like its own play, a worker's share of the card.
    shares: Mapping[str, float] = field(default_factory=dict)
    precisions: Sequence[Precision] = ("float32",)
    marker: StorePath | None = None  # a file that the controller has put into the store
