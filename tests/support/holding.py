"""Stops the product in a method, so that a test can look at it in that state."""

import asyncio
import threading


class Hold:
    """Makes a method's calls wait until `release`, and notes their arguments and threads.

    `company` has, for each call, how many others were under way when it began.
    """

    def __init__(self, monkeypatch, owner, name):
        self.calls, self.company, self.threads, under_way = [], [], set(), []
        self._entered, self._released = threading.Semaphore(0), threading.Event()
        self.release, method = self._released.set, getattr(owner, name)

        def held(*arguments, **more):
            self.calls.append(arguments)
            self.company.append(len(under_way))
            self.threads.add(threading.current_thread())
            under_way.append(None)
            self._entered.release()
            assert self._released.wait(120)
            try:
                return method(*arguments, **more)
            finally:
                under_way.pop()

        monkeypatch.setattr(owner, name, held)

    async def entered(self):
        """Waits for one more call."""
        assert await asyncio.to_thread(self._entered.acquire, timeout=120)
