"""A resource's past restarts, and what they allow now."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile

from podmend.model.stored import Attempt, History, Phase, Remedy, Restart

MAX_TRIES = 2
_REMEMBERED = 12
_SPAN = timedelta(minutes=10)
_FIRST_DELAY, _LONGEST_DELAY = timedelta(minutes=1), timedelta(minutes=30)


def closed(history: History, restart: Restart, live_pod: str) -> History:
    """The history with each eviction's outcome filled in. One whose pod is still there never happened, and goes."""

    def outcome(attempt: Attempt) -> str:
        if attempt.outcome != "open":
            return attempt.outcome
        return "matched" if attempt.pod == restart.pod and restart.matched else "closed"

    attempts = tuple(each.but(outcome=outcome(each)) for each in history.attempts if each.pod != live_pod)
    # The log gets a restart's later phases only here, so a first phase on the live pod never went any further.
    log = (_for_the_log(restart) if each.identity == restart.identity else each for each in history.log)
    kept = (each for each in log if each.pod != live_pod or each.phase is not Phase.REPLACING)
    return History(attempts=attempts, log=tuple(kept))


def _for_the_log(restart: Restart) -> Restart:
    unneeded = {"uid", "inputs", "before", "spec", "replacement", "waiting_since"}
    return Restart.model_validate(restart.model_dump(exclude=unneeded) | {"fields": restart.fields[:10]})


def begun(history: History, restart: Restart) -> History:
    """With a new restart. A resize disturbs no one, so the breaker doesn't count it."""
    attempt = Attempt(hash=restart.revision, **restart.model_dump(include={"pod", "name", "fields", "at", "grace"}))
    attempts = history.attempts if restart.remedy is Remedy.RESIZE else (*history.attempts, attempt)
    return History(attempts=attempts[-_REMEMBERED:], log=(*history.log, _for_the_log(restart))[-_REMEMBERED:])


def _misses(past: Sequence[Attempt], revision: str) -> int:
    """How often in a row the operator has built the wrong pod for this revision."""
    return len(list(takewhile(lambda each: each.hash == revision and each.outcome != "matched", reversed(past))))


def tripped(past: Sequence[Attempt], revision: str) -> bool:
    return _misses(past, revision) >= MAX_TRIES


def forgiven(past: History, revision: str) -> History:
    return past.but(attempts=past.attempts[: len(past.attempts) - _misses(past.attempts, revision)])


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
