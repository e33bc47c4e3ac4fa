"""Sums the workers' gradients, starting while the step's last backward pass still runs.

As in torch's DistributedDataParallel, the gradient is cut into buckets, the last layers' first.
Every worker sends them in that order, however far its own pass has come, so the collectives match.
"""

from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor, distributed

from orchestrator.training.workers import WorkerGroup

_BUCKET_ENTRIES = 2**23  # at least


class _Bucket(NamedTuple):
    names: frozenset[str]  # of the weights whose gradients it holds
    gradient: Tensor


class GradientSum:
    def __init__(
        self, gradient: Tensor, sizes: Mapping[str, int], group: WorkerGroup, overlaps: bool
    ) -> None:
        """`sizes` has the weights at the start of `gradient`, in order. The rest is not summed.

        Nothing `overlaps` a backward pass that has collectives of its own, as FSDP's does.
        """
        self._gradient, self._group, self._overlaps = gradient, group, overlaps
        self._buckets = _buckets(gradient, sizes) if group.size > 1 else []
        self._sent: list[distributed.Work] = []  # for the first buckets
        self._set_aside: list[Tensor] = []  # their sums, while the passes are repeated
        self._done: set[str] | None = None  # the weights that the last pass has finished with

    def begin(self) -> None:
        """The next backward pass is the step's last."""
        if self._overlaps and not self._set_aside:
            self._done = set()

    def note_done(self, name: str) -> None:
        """A backward pass has added all that it has for this weight."""
        if self._done is not None:
            self._done.add(name)
            while (bucket := self._next_bucket) and bucket.names <= self._done:
                self._sent.append(self._group.start_all_reduce(bucket.gradient))

    def restart(self) -> None:
        """Clear the gradient, for the passes to be repeated.

        A bucket that was sent was complete, and the other workers will not send it again.
        """
        self._done = None
        if not self._set_aside:
            for work, bucket in zip(self._sent, self._buckets, strict=False):
                work.wait()
                self._set_aside.append(bucket.gradient.to("cpu", copy=True))
        self._gradient.zero_()

    def finish(self) -> None:
        """Send the remaining buckets, and wait for all sums."""
        while bucket := self._next_bucket:
            self._sent.append(self._group.start_all_reduce(bucket.gradient))
        for work in self._sent:
            work.wait()
        for total, early in zip(self._set_aside, self._buckets, strict=False):
            early.gradient.copy_(total)
        self._sent, self._set_aside, self._done = [], [], None

    @property
    def _next_bucket(self) -> _Bucket | None:
        return self._buckets[len(self._sent)] if len(self._sent) < len(self._buckets) else None


def _buckets(gradient: Tensor, sizes: Mapping[str, int]) -> list[_Bucket]:
    buckets, names = [], set()
    start = stop = sum(sizes.values())
    for name, size in reversed(list(sizes.items())):
        names.add(name)
        start -= size
        if stop - start >= _BUCKET_ENTRIES or start == 0:
            buckets.append(_Bucket(frozenset(names), gradient[start:stop]))
            names, stop = set(), start
    return buckets
