"""The processes that train one model together, each on its share of every batch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, distributed

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    """One member's view. All hold the same weights throughout, so the leader alone writes."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def add_up(self, tensor: Tensor) -> Tensor:
        """Replace each member's tensor by the sum of all."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    @contextmanager
    def assembled(self, address: str) -> Iterator[None]:
        """Wait for the others at a `file://` or `tcp://` address."""
        backend = "nccl" if torch.cuda.is_available() else "gloo"
        distributed.init_process_group(backend, address, rank=self.rank, world_size=self.size)
        try:
            yield
        finally:
            distributed.destroy_process_group()


ALONE = Team()
