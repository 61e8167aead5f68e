"""What the past evictions of a resource allow now."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile

from podmend.model.stored import Attempt

MAX_TRIES = 2
REMEMBERED = 12
_SPAN = timedelta(minutes=10)
_FIRST_DELAY, _LONGEST_DELAY = timedelta(minutes=1), timedelta(minutes=30)


def tripped(past: Sequence[Attempt], hash_: str) -> bool:
    """The operator has built the wrong pod twice for this hash."""
    failed = takewhile(lambda attempt: attempt.hash == hash_ and attempt.outcome != "matched", reversed(past))
    return len(list(failed)) >= MAX_TRIES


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
