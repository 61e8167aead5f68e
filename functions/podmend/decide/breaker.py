"""What the past evictions of a resource allow now."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile

from podmend.model.stored import Attempt, History, Restart

MAX_TRIES = 2
REMEMBERED = 12
_SPAN = timedelta(minutes=10)
_FIRST_DELAY, _LONGEST_DELAY = timedelta(minutes=1), timedelta(minutes=30)


def closed(history: History, restart: Restart, live_pod: str) -> History:
    """With each attempt's outcome. One on the pod that is still there has evicted nothing, and is dropped."""

    def outcome(attempt: Attempt) -> str:
        if attempt.outcome != "open":
            return attempt.outcome
        return "matched" if attempt.pod == restart.pod and restart.matched else "closed"

    return History(attempts=tuple(each.but(outcome=outcome(each)) for each in history.attempts if each.pod != live_pod))


def _misses(past: Sequence[Attempt], revision: str) -> int:
    """How often in a row the operator has built the wrong pod for this revision."""
    return len(list(takewhile(lambda each: each.hash == revision and each.outcome != "matched", reversed(past))))


def tripped(past: Sequence[Attempt], revision: str) -> bool:
    return _misses(past, revision) >= MAX_TRIES


def forgiven(past: Sequence[Attempt], revision: str) -> History:
    return History(attempts=tuple(past[: len(past) - _misses(past, revision)]))


def not_before(past: Sequence[Attempt], now: datetime) -> datetime | None:
    """After the third restart in ten minutes each waits twice as long, until ten minutes pass without one."""
    times = [attempt.at for attempt in past if attempt.at <= now]
    until, delay = None, timedelta(0)
    for index, time in enumerate(times):
        if until and time < until + _SPAN:
            delay = min(2 * delay, _LONGEST_DELAY)
        else:
            delay = _FIRST_DELAY if index >= 2 and time - times[index - 2] <= _SPAN else timedelta(0)
        until = time + delay if delay else None
    return until if until and until > now else None
