"""Works through a plan: overlays train in any order, and versions are stored in the plan's."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cached_property
from typing import TYPE_CHECKING

from orchestrator.controller.planning import resolve_plan
from orchestrator.controller.retesting import retested
from orchestrator.episode.pending import Pending
from orchestrator.episode.runner import Runner
from orchestrator.plan.schema import Plan
from orchestrator.progress import Progress
from orchestrator.store.garbage import tidy
from orchestrator.store.models import StoredModel
from orchestrator.store.records import MemoryFile, Version

if TYPE_CHECKING:  # torch is imported only when there is work to do
    from orchestrator.episode.versions import TrainedOverlay

# Gets each version, and whether this run made it. Returns whether later ones may include it.
Judge = Callable[[Version, bool], bool]


def make_versions(
    plan: Plan,
    model: StoredModel,
    runner: Runner,
    judge: Judge,
    remembered: Sequence[MemoryFile] | None = None,
) -> dict[str, str]:
    """Make the versions that the store lacks, having read all input before writing to it.

    New versions serve the pairs from `remember` that production has, or else `remembered`.
    Returns the entries that were skipped, each with the one that it could not build on.
    """
    known = model.numbers()
    items = resolve_plan(plan, model, runner.watch)
    with model.claim():
        if model.numbers() != known:  # another run ended while the corpora were being read
            items = resolve_plan(plan, model, runner.watch)
        runner.expect(items, model)
        skipped = _Scheduler(plan, items, model, runner, remembered).run(judge)
        tidy(model)
    return skipped


class _Scheduler:
    """One run of a plan, given what `resolve_plan` found. The caller holds the model's lock."""

    def __init__(
        self,
        plan: Plan,
        items: Sequence[Version | Pending],
        model: StoredModel,
        runner: Runner,
        remembered: Sequence[MemoryFile] | None,
    ) -> None:
        self._remembered = remembered
        self._plan, self._model, self._runner = plan, model, runner
        self._items = {entry.name: item for entry, item in zip(plan.entries, items, strict=True)}
        self._waiting = {n: item for n, item in self._items.items() if isinstance(item, Pending)}
        self._started: dict[str, Future[TrainedOverlay]] = {}
        self._accepted: dict[str, int] = {}  # version numbers, by entry
        # Numbered before any work, so that a run which has lost its lock cannot add a duplicate.
        self._numbers = itertools.count(model.next_number())

    def run(self, judge: Judge) -> dict[str, str]:
        parent, skipped = None, {}
        for entry, (name, item) in zip(self._plan.entries, self._items.items(), strict=True):
            if lacking := [below for below in item.built_on if below not in self._accepted]:
                skipped[name] = lacking[0]
                continue
            stored = next(self._stored(item, parent), None) if isinstance(item, Version) else None
            version = stored or self._add(name, item, parent)
            version = retested(self._plan, entry, version, self._model, self._runner)
            if judge(version, stored is None):
                parent = self._accepted[name] = version.version
        return skipped

    def _stored(self, source: Version, parent: int | None) -> Iterator[Version]:
        """The versions that have the same overlay as `source`, under this parent."""
        if source.parent == parent:
            yield source
        for version in reversed(self._model.versions()):
            is_same = (version.recipe, version.sources) == (source.recipe, source.sources)
            if is_same and (version.parent, version.overlay_files) == (
                parent,
                source.overlay_files,
            ):
                yield version

    def _add(self, name: str, item: Version | Pending, parent: int | None) -> Version:
        from orchestrator.episode.translation_memory import memory_for
        from orchestrator.episode.versions import add_version, overlay_of

        if isinstance(item, Version):
            note = f"reusing the overlay of {self._model.label(item.version)}"
            self._runner.watch(Progress(name, note=note, finished=True))
            overlay = overlay_of(item, self._model)
        else:
            overlay = self._trained(name)
        memory = memory_for(item, next(self._numbers), parent, self._model, self._runner.watch)
        if self._remembered is not None:
            of_episodes = [file for file in memory.files if file.episode]
            memory = memory._replace(files=[*of_episodes, *self._remembered])
        version = add_version(overlay, self._plan, parent, memory, self._runner)
        if copied := overlay.weights if isinstance(item, Version) else memory.stage:
            copied.path.remove()  # the version has it now
        return version

    def _trained(self, name: str) -> "TrainedOverlay":
        """Wait for one overlay, and meanwhile keep the cluster busy with whichever can start."""
        while not (name in self._started and self._started[name].done()):
            running = [future for future in self._started.values() if not future.done()]
            ready = [n for n, p in self._waiting.items() if self._accepted.keys() >= {*p.built_on}]
            if ready and len(running) < self._capacity:
                self._start(self._waiting.pop(ready[0]))
            elif name not in self._started or self._started[name] in running:
                wait(running, return_when=FIRST_COMPLETED)
        return self._started[name].result()

    def _start(self, pending: Pending) -> None:
        from orchestrator.episode.jobs import job_for

        built_on = tuple(self._accepted[name] for name in pending.built_on)
        job = job_for(pending, built_on, self._model, self._runner.watch)
        is_alone = self._capacity == 1 or not pending.built_on  # all else waits for the base
        self._started[pending.entry.name] = self._runner.submit(job, in_background=not is_alone)

    @cached_property
    def _capacity(self) -> int:
        """How many episodes may train at once. One that another waits for does not count."""
        pending = [item for item in self._items.values() if isinstance(item, Pending)]
        needed = {name for item in pending for name in item.built_on}
        wanted = sum(item.entry.name not in needed for item in pending)
        return self._runner.capacity(wanted)
