"""A lock made of conditional writes, for stores that cannot tell when a process has died.

The holder keeps changing the file. Whoever sees it stand still for long enough takes it over,
so no two clocks are ever compared. A holder that was only cut off may thus lose the lock. It is
interrupted when it finds that out, and it renews the lease before each of its writes.
"""

import signal
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from orchestrator.errors import LingraftError
from orchestrator.store.path import Locked, StorePath

BEAT_SECONDS = 5.0
MISSED_BEATS = 6

_ALARM = signal.SIGUSR2  # a Ray job blocks SIGINT, and a script's background command ignores it


class LeaseLost(LingraftError):
    """Another process has taken the lock over."""


class Lease:
    def __init__(self, file: StorePath, impatient: StorePath) -> None:
        """`impatient` is the same file, with requests that give up within about a beat."""
        self._file, self._impatient = file, impatient
        self._owner = uuid.uuid4().hex.encode()
        self._released = threading.Event()
        self._loss: LeaseLost | None = None

    @contextmanager
    def held(self, wait: bool) -> Iterator[None]:
        self._acquire(wait)
        is_main = threading.current_thread() is threading.main_thread()  # signals reach no other
        heart = threading.Thread(target=self._beat, args=[is_main], daemon=True)
        try:
            with _interruptible() if is_main else nullcontext():
                heart.start()
                try:
                    yield
                finally:
                    self._released.set()
                    heart.join()
        except KeyboardInterrupt as interrupt:
            raise self._loss or interrupt from None
        finally:
            with suppress(LingraftError):  # then it runs out by itself
                self._update(self._file, b"")

    def renew(self) -> None:
        """Keep the lock for another whole term. Raises `LeaseLost` if it is another's."""
        self._update(self._file, self._owner + uuid.uuid4().hex.encode())

    def _beat(self, interrupts: bool) -> None:
        while not self._released.wait(BEAT_SECONDS):
            try:
                self._update(self._impatient, self._owner + uuid.uuid4().hex.encode())
            except LeaseLost as loss:
                self._loss = loss
                if interrupts and (holder := threading.main_thread().ident):
                    signal.pthread_kill(holder, _ALARM)
                return
            except LingraftError:  # an outage is for the holder's real work to report
                continue

    def _update(self, file: StorePath, content: bytes) -> None:
        while (current := file.read()) and current.startswith(self._owner):
            if file.swap(current, content):  # else a beat came between, or a rival did
                return
        raise LeaseLost(
            f"another process took over {file} while this one was cut off from the store, so "
            "this one has stopped; when the other has ended, the same command goes on"
        )

    def _acquire(self, wait: bool) -> None:
        seen, since = self._file.read(), time.monotonic()
        while True:
            free = not seen or time.monotonic() - since > MISSED_BEATS * BEAT_SECONDS
            if free and self._file.swap(seen, self._owner):
                return
            time.sleep(BEAT_SECONDS / 5)
            if (current := self._file.read()) != seen:
                if current and not wait:
                    raise Locked(f"{self._file} is held")
                seen, since = current, time.monotonic()


@contextmanager
def _interruptible() -> Iterator[None]:
    """Inside the block, the alarm acts as Ctrl-C does."""
    before = signal.signal(_ALARM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(_ALARM, before)
