"""Bounds what one process asks of the API server."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from podmend.cluster import machine
from podmend.model.errors import NotSent


class Throttle:
    """At most `rate` requests a second after a burst of as many, and at most `concurrency` at a time."""

    def __init__(self, rate: float, concurrency: int) -> None:
        self._interval = 1 / rate
        self._slots = threading.Semaphore(concurrency)
        self._lock = threading.Lock()
        self._next = 0.0
        self._quiet_until = 0.0

    def back_off(self, seconds: float) -> None:
        """The server answered 429: every thread keeps quiet for as long as it asked."""
        with self._lock:
            self._quiet_until = max(self._quiet_until, machine.monotonic() + seconds)

    def reserve(self, now: float, deadline: float) -> float:
        """The time at which one request may go."""
        with self._lock:
            start = max(self._next, now - 1 + self._interval, self._quiet_until)
            if max(start, now) >= deadline:
                spent = "this call's time is spent" if now >= deadline else "the API server can't take more requests"
                raise NotSent(spent)
            self._next = start + self._interval
        return max(start, now)

    @contextmanager
    def turn(self, deadline: float) -> Iterator[None]:
        now = machine.monotonic()
        if (wait := self.reserve(now, deadline) - now) > 0:
            machine.sleep(wait)
        if not self._slots.acquire(timeout=max(deadline - machine.monotonic(), 0)):
            raise NotSent("too many requests to the API server are under way")
        try:
            yield
        finally:
            self._slots.release()
