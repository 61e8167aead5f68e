"""A restart as one state machine: from its stored record and what the pods show now to its next record.

    (waiting)  -> Replacing   the gates pass: it takes a slot, and its pod is evicted or resized
    Replacing  -> Verifying   the new pod exists, or the new size is in effect
    Replacing  -> Waiting     the node doesn't resize the pod: it frees the slot, and waits to be evicted
    Replacing  -> Failed      the old pod doesn't go, or no new one comes
    Verifying  -> Done        the resource has been Ready for `min-ready`: it frees the slot
    Verifying  -> Failed      the pod crashed, or isn't ready within `ready-timeout`: it keeps the slot
    Done       -> Failed      the pod crashed in its first ten minutes: it takes a slot again
    Done       -> Ended       those ten minutes are over
    Failed     -> Verifying   it recovers, or another pod comes
    Failed     -> Released    someone ran `podmend release`: it frees the slot
    any        -> Replacing   a new revision passes the gates
    any        -> Ended       the resource is suspended, or its pod has succeeded

A resource that waits for the first time has no record yet. `remedies.py` makes the record for each restart.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from podmend.model.policy import Policy
from podmend.model.stored import Failure, Phase, Remedy, Restart

PROBATION = timedelta(minutes=10)
"""A crash counts against a replacement for this long after it was first ready, and one that crashed must last it."""
_TO_GO = timedelta(minutes=1)
_TO_COME = timedelta(minutes=2)


@dataclass(frozen=True)
class Signs:
    """What the resource's pods show of a restart."""

    now: datetime
    pod: str = ""
    """The UID of its pod, unless that is terminating."""
    old_pod_stays: bool = False
    over: bool = False
    """It is suspended or has finished, so no pod is expected."""
    current: bool = False
    """The pod has the spec's revision."""
    ready: bool = False
    """The resource's readiness, so executors count."""
    ready_at: datetime | None = None
    """When the pod last became ready, by its kubelet."""
    excused: bool = False
    """It isn't ready, but that is no one's fault, as behind a scheduling gate."""
    crashes: int = 0
    """How often the pod's containers have ended, if the latest end of one was no clean exit."""
    crashed_at: datetime | None = None
    size: Literal["in effect", "pending", "infeasible"] = "in effect"
    """What the kubelet says of the size in the pod's spec."""


def holds_slot(restart: Restart) -> bool:
    """A resource that was broken before says nothing about the change when it fails again."""
    excused = restart.was_broken and restart.failure is not None
    return restart.phase in (Phase.REPLACING, Phase.VERIFYING, Phase.FAILED) and not excused


def needs_mending(restart: Restart) -> bool:
    """Its replacement has failed or isn't ready, so there is nothing to protect from the next revision."""
    unready = restart.phase is Phase.VERIFYING and restart.ready_since is None
    return unready or restart.phase in (Phase.FAILED, Phase.RELEASED)


def is_resizing(restart: Restart, pod: str) -> bool:
    pending = restart.phase in (Phase.REPLACING, Phase.WAITING)
    return pending and restart.remedy is Remedy.RESIZE and restart.pod == pod


def advance(restart: Restart, signs: Signs, policy: Policy) -> Restart:
    read_before_the_eviction = bool(signs.pod) and signs.pod == restart.removes
    if restart.phase is Phase.ENDED or read_before_the_eviction:
        return restart
    if is_resizing(restart, signs.pod) and not signs.over:
        if signs.size != "in effect":
            given_up = signs.size == "infeasible" or _due(restart, signs, policy)
            return restart.but(phase=Phase.WAITING) if given_up else restart
        restart = _meet_pod(restart, signs).but(crashes=restart.crashes)  # Those from before the resize don't count.
    watched_pod_is_gone = restart.phase in (Phase.DONE, Phase.RELEASED) and restart.replacement not in ("", signs.pod)
    if signs.over or watched_pod_is_gone or restart.phase is Phase.WAITING:
        return restart.but(phase=Phase.ENDED)
    if not signs.pod and not restart.replacement:
        return _await_pod(restart, signs, policy)
    if signs.pod and signs.pod != restart.replacement:
        restart = _meet_pod(restart, signs)
    restart = _note_readiness(restart, signs)
    if _has_crashed(restart, signs):
        return _failed(restart.but(crashes=signs.crashes, ready_since=None), Failure.CRASHED)
    return _verify(restart, signs, policy)


def deadline(restart: Restart, policy: Policy, old_pod_stays: bool = False) -> datetime | None:
    """When time alone moves it on."""
    match restart.phase:
        case Phase.REPLACING if old_pod_stays:
            return restart.at + timedelta(seconds=restart.grace) + min(_TO_GO, policy.ready_timeout)
        case Phase.REPLACING:
            return restart.at + min(timedelta(seconds=restart.grace) + _TO_COME, policy.ready_timeout)
        case Phase.VERIFYING if restart.ready_since:
            return restart.ready_since + policy.min_ready
        case Phase.VERIFYING if restart.waiting_since:
            return restart.waiting_since + policy.ready_timeout
        case Phase.DONE:
            return (restart.first_ready or restart.at) + PROBATION
        case Phase.FAILED | Phase.RELEASED if restart.ready_since:
            return restart.ready_since + PROBATION
    return None


def _due(restart: Restart, signs: Signs, policy: Policy) -> bool:
    return (when := deadline(restart, policy, signs.old_pod_stays)) is not None and signs.now >= when


def _failed(restart: Restart, failure: Failure) -> Restart:
    return restart.but(phase=Phase.RELEASED if restart.phase is Phase.RELEASED else Phase.FAILED, failure=failure)


def _await_pod(restart: Restart, signs: Signs, policy: Policy) -> Restart:
    if restart.phase is Phase.REPLACING and not _due(restart, signs, policy):
        return restart
    return _failed(restart, Failure.OLD_POD_STAYS if signs.old_pod_stays else Failure.NO_POD)


def _meet_pod(restart: Restart, signs: Signs) -> Restart:
    """A pod that follows a replacement gets no more time than that one had, so every restart comes to an end."""
    phase = Phase.RELEASED if restart.phase is Phase.RELEASED else Phase.VERIFYING
    since = restart.waiting_since if restart.phase is Phase.VERIFYING else None
    fresh = {"matched": False, "crashes": 0, "first_ready": None, "ready_since": None}
    return restart.but(phase=phase, replacement=signs.pod, waiting_since=since, **fresh)


def _note_readiness(restart: Restart, signs: Signs) -> Restart:
    restart = restart.but(matched=restart.matched or signs.current)
    if restart.phase is Phase.DONE:
        return restart
    waiting_since = None if signs.excused else restart.waiting_since or signs.now
    if not signs.ready:
        return restart.but(ready_since=None, waiting_since=waiting_since)
    # The pod may have been unready between two looks.
    since = min(max(restart.ready_since or signs.now, signs.ready_at or restart.at), signs.now)
    return restart.but(ready_since=since, first_ready=restart.first_ready or since, waiting_since=waiting_since)


def _has_crashed(restart: Restart, signs: Signs) -> bool:
    probation_ends = (restart.first_ready or restart.at) + PROBATION
    counts = restart.phase is not Phase.DONE or (signs.crashed_at or signs.now) < probation_ends
    return counts and signs.crashes > restart.crashes


def _verify(restart: Restart, signs: Signs, policy: Policy) -> Restart:
    if restart.phase is Phase.FAILED and signs.ready:
        only_late = restart.failure is not Failure.CRASHED
        if only_late or _due(restart, signs, policy):
            restart = restart.but(phase=Phase.VERIFYING)
    if restart.phase is Phase.VERIFYING and _due(restart, signs, policy):
        restart = restart.but(phase=Phase.DONE) if signs.ready else _failed(restart, Failure.LATE)
    if restart.phase in (Phase.DONE, Phase.RELEASED) and _due(restart, signs, policy):
        restart = restart.but(phase=Phase.ENDED)
    return restart
