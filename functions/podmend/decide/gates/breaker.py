"""What a resource's past restarts allow now: the breaker, the delay for flapping, and that of `on-failure`."""

from datetime import datetime, timedelta
from itertools import takewhile

from podmend.model.record import Phase, Record, Restart
from podmend.model.stored import Cause

MAX_TRIES = 2
_SPAN = timedelta(minutes=10)
_FIRST_DELAY, _LONGEST_DELAY = timedelta(minutes=1), timedelta(minutes=30)


def _misses(record: Record, revision: str) -> list[Restart]:
    """The latest evictions in a row after which the operator built the wrong pod for this revision."""
    evictions = (each for each in reversed(record.restarts) if each.removes)
    return list(takewhile(lambda each: each.revision == revision and not (each.matched or each.forgiven), evictions))


def tripped(record: Record, revision: str) -> bool:
    return len(_misses(record, revision)) >= MAX_TRIES


def forgiven(record: Record, revision: str) -> Record:
    misses = _misses(record, revision)
    return record.but(restarts=tuple(each.but(forgiven=True) if each in misses else each for each in record.restarts))


def not_before(record: Record, now: datetime) -> datetime | None:
    """After the third restart in ten minutes each waits twice as long, until ten minutes pass without one."""
    times = [each.at for each in record.restarts if each.removes and each.at <= now]
    until, delay = None, timedelta(0)
    for index, time in enumerate(times):
        if until and time < until + _SPAN:
            delay = min(2 * delay, _LONGEST_DELAY)
        else:
            delay = _FIRST_DELAY if index >= 2 and time - times[index - 2] <= _SPAN else timedelta(0)
        until = time + delay if delay else None
    return until if until and until > now else None


def recreations(record: Record, failed_pod: str) -> int:
    """How many failed pods in a row have been replaced before this one.

    A pod that lasts, `release`, or anything new for the pod starts the count afresh.
    """
    count = 0
    for each in reversed(record.restarts):
        lasted = each.phase is Phase.ENDED and each.verified
        if Cause.FAILURE not in each.causes or each.replacement != failed_pod or lasted or each.forgiven:
            break
        if each.spec_revision != record.latest.spec_revision:
            break
        count, failed_pod = count + 1, each.pod
        if set(each.causes) - {Cause.FAILURE, Cause.SPEC}:
            break
    return count
