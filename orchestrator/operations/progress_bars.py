"""Shows progress: live bars on a terminal; in a log or a notebook, a line now and then."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from orchestrator.progress import Progress, Watcher

_LOG_SECONDS = 30
_FIRST_LOG_SECONDS = 5  # of counted progress, which is enough to tell the time left


@contextmanager
def progress_bars(console: Console) -> Iterator[Watcher]:
    display = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TextColumn("{task.fields[status]}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=2,
    )
    with display:
        yield _Board(display)


def counts_only(watch: Watcher) -> Watcher:
    """Shows the counts of a long read, but no notes on files: a `Survey` has those in full."""
    return lambda progress: watch(progress) if progress.done else None


class _Task:
    def __init__(self, bar: bars.TaskID) -> None:
        self.bar = bar
        self.started = self.logged = time.monotonic()
        self._first: tuple[float, int] | None = None  # the time and the count when it got a total

    def is_due(self, progress: Progress, now: float) -> bool:
        """Whether to log a line. The first comes as soon as it can give the time left."""
        since, done_then = self._first or (now, progress.done)
        is_news = self.logged < since + _FIRST_LOG_SECONDS <= now and progress.done > done_then
        return is_news or now - self.logged >= _LOG_SECONDS

    def status(self, progress: Progress, now: float) -> str:
        parts = [progress.note]
        if progress.total:
            since, done_then = self._first = self._first or (now, progress.done)
            parts.insert(0, f"{progress.done}/{progress.total}")
            if progress.done > done_then:
                left = (
                    (progress.total - progress.done) * (now - since) / (progress.done - done_then)
                )
                parts.insert(1, f"{_clock(left)} left")
        return ", ".join(filter(None, parts))


class _Board:
    def __init__(self, display: bars.Progress) -> None:
        self._display = display
        self._tasks: dict[str, _Task] = {}

    def __call__(self, progress: Progress) -> None:
        name, now = progress.task, time.monotonic()
        if name not in self._tasks:
            self._tasks[name] = _Task(self._display.add_task(name, total=None, status=""))
        task = self._tasks[name]
        if progress.finished:
            self._display.remove_task(self._tasks.pop(name).bar)
            self._display.console.print(
                f"{name}: {progress.note or 'done'} ({_clock(now - task.started)})"
            )
            return
        status = task.status(progress, now)
        self._display.update(task.bar, total=progress.total, completed=progress.done, status=status)
        if self._display.disable and task.is_due(progress, now):
            task.logged = now
            self._display.console.print(f"{name}: {status}")


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")


def duration(seconds: float) -> str:
    """A rough length of time, for an estimate."""
    for unit, length, most in (("s", 1, 90), ("min", 60, 90), ("h", 3600, 48)):
        if (count := seconds / length) < most:
            return f"{max(1, count):.{1 if length > 1 and count < 10 else 0}f} {unit}"
    return f"{seconds / 86400:,.0f} days"
