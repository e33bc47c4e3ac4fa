"""A worker's share of each batch, cut into micro-batches that fit its memory."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import torch

from orchestrator.batches.packing import Batch
from orchestrator.batches.sampling import PairIndex, Sampler
from orchestrator.training.workers import WorkerGroup

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Share(NamedTuple):
    """One worker's micro-batches of a batch, and what it takes to pack them anew."""

    batches: list[Batch]
    sampler: Sampler
    indices: Sequence[PairIndex]  # of the whole batch
    tokens: int  # the micro-batches' size


@dataclass
class MicroBatches:
    """The size of the micro-batches changes a step's result only by rounding."""

    tokens: int  # target tokens in each
    group: WorkerGroup
    in_lockstep: bool  # under FSDP every pass is a collective, so all workers make as many

    def pack(self, sampler: Sampler, indices: Sequence[PairIndex]) -> Share:
        tokens, group = self.tokens, self.group
        if not self.in_lockstep:
            batches = list(sampler.batches(group.shard(indices), tokens))
        else:
            batches = [
                sampler.batch(shard)
                if (shard := group.shard(part))
                else sampler.batch(part[:1]).without_labels()
                for part in sampler.split(indices, tokens * group.size)
            ]
        return Share(batches, sampler, indices, tokens)

    def prefetched(self, sampler: Sampler, steps: Iterable[Sequence[PairIndex]]) -> Iterator[Share]:
        """While the caller works on one share, a thread draws and packs the next."""
        shares = (self.pack(sampler, indices) for indices in steps)
        with ThreadPoolExecutor(1, "prefetch") as thread:
            upcoming = thread.submit(next, shares, None)
            while share := upcoming.result():
                upcoming = thread.submit(next, shares, None)
                yield share

    def run(self, work: Callable[[list[Batch]], T], share: Share, undo: Callable[[], object]) -> T:
        """If `work` runs out of memory, `undo` it and repeat it on micro-batches half as large."""
        while True:
            if share.tokens != self.tokens:
                share = self.pack(share.sampler, share.indices)
            try:
                return work(share.batches)
            except torch.OutOfMemoryError:
                # In lockstep the other workers wait inside a collective, and cannot be told.
                if self.in_lockstep or self.tokens == 1:
                    raise
            undo()
            torch.cuda.empty_cache()
            self.tokens //= 2
            logger.warning("out of memory; going on with micro-batches of %d tokens", self.tokens)
