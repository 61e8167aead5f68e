"""Has Knative's Broker bring the function back at a deadline, so that no process waits for one.

A Trigger retries a refused event after a fixed delay. So the function sends itself a *wake* that lists deadlines, and
refuses its first delivery. At the retry it looks at what is due, and sends the rest as a new wake.
"""

import heapq
import time
from collections.abc import Mapping

from podmend.events import sink
from podmend.events.parse import WAKE, Wake
from podmend.model.reference import Ref
from podmend.reconcile.run import log

RETRY_SECONDS = 10
"""The delay of the chart's Trigger for wakes, and so the most by which one is late."""
HORIZON_SECONDS = 360
"""Wakes end this long after the event that began them, or they would pile up. It spans the time between sweeps."""
_MOST_RESOURCES = 20
"""For the later ones, their namespace is swept."""

_asked: dict[Ref, tuple[float, float]] = {}
"""When a wake comes for a resource, and when its successors end. It only spares a burst of events a wake for each."""


def is_first_delivery(wake: Wake, now: float) -> bool:
    return now - wake.sent < RETRY_SECONDS / 2


def following(seconds: Mapping[Ref, float], now: float, earlier: Wake | None = None) -> Wake | None:
    """The wake for these deadlines, and for those of an earlier one that were not yet due."""
    until = min(now + HORIZON_SECONDS, earlier.until if earlier else float("inf"))
    due = dict(earlier.due) if earlier else {}
    for place, ref in enumerate(sorted(seconds, key=seconds.__getitem__)):
        target, at = str(ref) if place < _MOST_RESOURCES else ref.namespace, now + seconds[ref]
        due[target] = min(at, due.get(target, at))
    soonest = heapq.nsmallest(Wake.MOST, (each for each in due if due[each] <= until), due.__getitem__)
    return Wake(due={each: due[each] for each in soonest}, sent=now, until=until) if soonest and now < until else None


def send(url: str, event: str, seconds: Mapping[Ref, float], earlier: Wake | None = None) -> bool:
    """False if the wake was lost."""
    wake = following(seconds, time.time(), earlier)
    if wake is None or 200 <= sink.send(url, WAKE, wake.model_dump(), timeout=5)[0] < 300:
        return True
    log(event, warning="K_SINK didn't take a wake")
    return False


def send_once(url: str, event: str, seconds: Mapping[Ref, float]) -> None:
    """Leaves out the resources for which this process knows that a wake will come in time."""
    now = time.time()
    for ref, (at, _) in _asked.copy().items():
        if at <= now:
            _asked.pop(ref, None)

    def is_covered(ref: Ref) -> bool:
        at, until = _asked.get(ref, (0, 0))
        return at - 1 <= now + seconds[ref] <= until  # The API server tells the time in whole seconds.

    new = {ref: left for ref, left in seconds.items() if left <= HORIZON_SECONDS and not is_covered(ref)}
    if send(url, event, new):
        _asked.update({ref: (now + left, now + HORIZON_SECONDS) for ref, left in new.items()})
