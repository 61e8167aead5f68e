"""Simulated time: an agenda of things to do, taken in order."""

import heapq
import itertools
import math
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

START = datetime(2030, 1, 7, 12, tzinfo=UTC)


class Clock:
    def __init__(self) -> None:
        self.now = 0.0
        """Seconds since the start. No two steps happen at the same time, so it also tells their order."""
        self._agenda: list[tuple[float, int, Callable[..., object], tuple]] = []
        self._order = itertools.count()

    @property
    def date(self) -> datetime:
        return START + timedelta(seconds=int(self.now))

    @property
    def stamp(self) -> str:
        return self.date.isoformat().replace("+00:00", "Z")

    def after(self, seconds: float, action: Callable[..., object], *arguments: object) -> None:
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action, arguments))

    def run(self, seconds: float = math.inf, until: Callable[[], bool] = lambda: False) -> None:
        end = self.now + seconds
        while self._agenda and self._agenda[0][0] <= end:
            if until():
                return
            due, _, action, arguments = heapq.heappop(self._agenda)
            self.now = max(due, self.now + 1e-6)
            action(*arguments)
        if end < math.inf:
            self.now = max(self.now, end)
