"""Data parallelism: several processes train one model, each on its shard of every batch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

T = TypeVar("T")

_PATIENCE = timedelta(minutes=30)  # for the others, of which rank 0 may be writing a checkpoint


@dataclass(frozen=True)
class WorkerGroup:
    """This worker's rank, the number of workers, and the collective operations between them."""

    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """Only rank 0 writes to the store, since all ranks end with the same weights."""
        return self.rank == 0

    def shard(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Replace the tensor, in place, by its sum over all workers."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def start_all_reduce(self, tensor: Tensor) -> distributed.Work:
        """`all_reduce` in the background, for several workers. Wait for it before any use."""
        work: distributed.Work = distributed.all_reduce(tensor, async_op=True)
        return work

    def minimum(self, number: int, device: torch.device) -> int:
        """The least of all workers' numbers. With several workers it waits for the device."""
        if self.size == 1:
            return number
        distributed.all_reduce(
            least := torch.tensor(number, device=device), distributed.ReduceOp.MIN
        )
        return int(least)

    @contextmanager
    def connected(self, address: str) -> Iterator[None]:
        """Join the other workers in a process group, at a `file://` or `tcp://` address."""
        backend = "nccl" if torch.cuda.is_available() else "gloo"
        distributed.init_process_group(
            backend, address, rank=self.rank, world_size=self.size, timeout=_PATIENCE
        )
        try:
            yield
        except BaseException:
            # NCCL's orderly end waits for all workers, and the others may be inside a collective.
            if group := distributed.group.WORLD:
                group.abort()
            raise
        finally:
            distributed.destroy_process_group()


SINGLE_WORKER = WorkerGroup()
