"""A restart as one state machine: from its record and what the pods show now to its next record.

This is the only place where it is decided that a restart has failed, or has shown a fault.

    (none)     -> Starting    the gates pass, and the restart is recorded. It is dropped if it never begins.
    Starting   -> Replacing   it has a slot, and its pod is evicted or resized
    Replacing  -> Verifying   the new pod exists, or the new size is in effect
    Replacing  -> Waiting     the node doesn't resize the pod: it frees the slot, and waits to be evicted
    Replacing  -> Failed      the old pod doesn't go, or no new one comes
    Verifying  -> Done        it has been Ready for `min-ready`, or ten minutes after a crash: it frees the slot
    Verifying  -> Failed      the pod crashed, can't start, finished at once or isn't ready in time: it keeps the slot
    Done       -> Failed      the pod crashed in its first ten minutes: it takes a slot again
    Done       -> Ended       those ten minutes are over
    Failed     -> Verifying   it recovers, or another pod comes
    Failed     -> Released    someone ran `podmend release`, which also ends a recovery: it frees the slot
    any        -> Ended       the resource is suspended or, unless it has Failed, its pod has finished or lost its node
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from podmend.model.policy import Policy
from podmend.model.record import Failure, Ground, Phase, Remedy, Restart
from podmend.model.stored import Stage

PROBATION = timedelta(minutes=10)
"""A crash counts against a replacement for this long after it was first ready, and one that crashed must last it."""
_TO_GO = timedelta(minutes=1)
_TO_COME = timedelta(minutes=2)
_TO_START = timedelta(minutes=2)


@dataclass(frozen=True)
class Signs:
    """What the resource's pods show of a restart."""

    now: datetime
    pod: str = ""
    """The UID of its pod, unless that is terminating."""
    old_pod_stays: bool = False
    over: bool = False
    """It is suspended or has expired, or its job is done, so no pod is expected."""
    finished_after: timedelta | None = None
    """How long the pod ran, if it has finished by itself."""
    disrupted: bool = False
    """Its node or the cluster has ended the pod."""
    current: bool = False
    """The pod has the spec's revision."""
    ready: bool = False
    """The resource's readiness, so executors count."""
    ready_at: datetime | None = None
    """When the pod last became ready, by its kubelet."""
    excused: bool = False
    """It isn't ready, but that is no one's fault, as behind a scheduling gate."""
    broken: bool = False
    """It isn't ready because something is wrong with it."""
    blocked_since: datetime | None = None
    """Since when a container has been unable to start, for its image or its configuration."""
    crashes: int = 0
    """How often the pod's containers have ended, if the latest end of one was its own fault."""
    crashed_at: datetime | None = None
    crashed_before: datetime | None = None
    """If a container has ended more than once: a time by which the first of those ends had come."""
    is_retry: bool = False
    """The operator has made this pod because the last one ended. That is often all that shows of a driver's crash."""
    size: Literal["in effect", "pending", "infeasible"] = "in effect"
    """What the kubelet says of the size in the pod's spec."""


def holds_slot(restart: Restart) -> bool:
    """A resource that was broken before says nothing about the change when it fails again."""
    if restart.was_broken and restart.failure is not None:
        return False
    if restart.phase is Phase.FAILED:
        return not restart.tolerated
    return restart.phase in (Phase.STARTING, Phase.REPLACING, Phase.VERIFYING)


def stage(restart: Restart) -> Stage:
    if restart.phase is Phase.FAILED:
        return Stage.FAILED
    if holds_slot(restart):
        return Stage.FAULTY if restart.faulted else Stage.UNDER_WAY
    return Stage.NONE if restart.phase is Phase.ENDED else Stage.WATCHED


def needs_mending(restart: Restart) -> bool:
    """Its replacement has failed or isn't ready, so there is nothing to protect from the next revision."""
    unready = restart.phase in (Phase.VERIFYING, Phase.RELEASED) and restart.ready_since is None
    return unready or restart.phase is Phase.FAILED


def is_resizing(restart: Restart, pod: str) -> bool:
    pending = restart.phase in (Phase.REPLACING, Phase.WAITING)
    return pending and restart.remedy is Remedy.RESIZE and restart.pod == pod


def min_ready(restart: Restart, policy: Policy) -> timedelta:
    return policy.min_ready if restart.min_ready is None else timedelta(seconds=restart.min_ready)


def time_to_verify(restart: Restart, policy: Policy) -> timedelta:
    """How long the resource must stay ready."""
    wanted = min_ready(restart, policy)
    return max(wanted, PROBATION) if restart.must_last and not restart.strayed else wanted


def released(restart: Restart) -> Restart:
    return restart.but(phase=Phase.RELEASED, forgiven=True, must_last=False)


def advance(restart: Restart, signs: Signs, policy: Policy) -> Restart:
    read_before_the_eviction = bool(signs.pod) and signs.pod == restart.removes
    if restart.phase is Phase.ENDED or read_before_the_eviction:
        return restart
    if is_resizing(restart, signs.pod) and not (signs.over or signs.disrupted):
        if signs.size != "in effect":
            given_up = signs.size == "infeasible" or _due(restart, signs, policy)
            return restart.but(phase=Phase.WAITING) if given_up else restart
        restart = _meet_pod(restart, signs).but(crashes=restart.crashes)  # Earlier ones don't count.
    if _retry_shows_a_crash(restart, signs):
        restart, signs = _meet_pod(restart, signs), replace(signs, crashes=max(signs.crashes, 1))
    watched_pod_is_gone = restart.phase in (Phase.DONE, Phase.RELEASED) and restart.replacement not in ("", signs.pod)
    if signs.over or watched_pod_is_gone or restart.phase is Phase.WAITING:
        return restart.but(phase=Phase.ENDED)
    if not signs.pod and not restart.replacement:
        return _await_pod(restart, signs, policy)
    if signs.pod and signs.pod != restart.replacement:
        restart = _meet_pod(restart, signs)
    restart = _note_readiness(restart, signs)
    if signs.disrupted or signs.finished_after is not None:
        return _after_the_end(restart, signs, policy)
    if _has_crashed(restart, signs):
        return _failed(restart.but(crashes=signs.crashes, ready_since=None), Failure.CRASHED)
    return _verify(restart, signs, policy)


def deadline(restart: Restart, policy: Policy, signs: Signs) -> datetime | None:
    """When time alone moves it on."""
    match restart.phase:
        case Phase.REPLACING if signs.old_pod_stays:
            return restart.at + timedelta(seconds=restart.grace) + min(_TO_GO, policy.ready_timeout)
        case Phase.REPLACING if restart.remedy is Remedy.RESIZE:
            return restart.at + min(timedelta(seconds=restart.grace) + _TO_COME, policy.ready_timeout)
        case Phase.REPLACING:
            return restart.at + timedelta(seconds=restart.grace) + min(_TO_COME, policy.ready_timeout)
        case Phase.VERIFYING if restart.ready_since:
            return restart.ready_since + time_to_verify(restart, policy)
        case Phase.VERIFYING if restart.waiting_since:
            late = restart.waiting_since + policy.ready_timeout
            return min(late, max(signs.blocked_since, restart.at) + _TO_START) if signs.blocked_since else late
        case Phase.DONE:
            return _probation_ends(restart)
        case Phase.FAILED | Phase.RELEASED if restart.ready_since:
            return restart.ready_since + PROBATION
    return None


def _probation_ends(restart: Restart) -> datetime:
    return (restart.first_ready or restart.at) + PROBATION


def _due(restart: Restart, signs: Signs, policy: Policy) -> bool:
    when = deadline(restart, policy, signs)
    return when is not None and signs.now >= when


def _failed(restart: Restart, failure: Failure) -> Restart:
    phase = Phase.RELEASED if restart.phase is Phase.RELEASED else Phase.FAILED
    must_last = restart.must_last or (failure is Failure.CRASHED and not restart.forgiven)
    return restart.but(phase=phase, failure=failure, faulted=True, verified=False, must_last=must_last)


def _verified(restart: Restart) -> Restart:
    return restart.but(phase=Phase.DONE, verified=True, faulted=False, tolerated=False, must_last=False)


def _await_pod(restart: Restart, signs: Signs, policy: Policy) -> Restart:
    if restart.phase is Phase.REPLACING and not _due(restart, signs, policy):
        return restart
    return _failed(restart, Failure.OLD_POD_STAYS if signs.old_pod_stays else Failure.NO_POD)


def _retry_shows_a_crash(restart: Restart, signs: Signs) -> bool:
    if not signs.is_retry or restart.replacement in ("", signs.pod) or restart.strayed:
        return False
    if restart.phase is Phase.FAILED:
        return restart.failure in (Failure.CRASHED, Failure.FINISHED)
    if restart.phase is Phase.DONE:
        return signs.now < _probation_ends(restart)
    return restart.phase is Phase.VERIFYING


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
        faulted = restart.faulted or (signs.broken and not signs.disrupted)
        return restart.but(ready_since=None, waiting_since=waiting_since, faulted=faulted)
    # The pod may have been unready between two looks.
    since = min(max(restart.ready_since or signs.now, signs.ready_at or restart.at), signs.now)
    # A fault that has passed in time, such as a wait for a node, says nothing about the change.
    faulted = restart.faulted and restart.failure is not None
    first_ready = restart.first_ready or since
    return restart.but(ready_since=since, first_ready=first_ready, waiting_since=waiting_since, faulted=faulted)


def _after_the_end(restart: Restart, signs: Signs, policy: Policy) -> Restart:
    """The pod has ended with no crash. That says nothing about the change, unless it finished at once."""
    if restart.phase is Phase.FAILED or (restart.phase is Phase.RELEASED and restart.failure):
        return restart
    at_once = signs.finished_after is not None and signs.finished_after <= min_ready(restart, policy)
    is_a_canary = restart.counted or restart.mends or Ground.ROLLOUT in (restart.grounds or ())
    if at_once and is_a_canary and restart.phase is Phase.VERIFYING:
        return _failed(restart, Failure.FINISHED)
    if restart.must_last and restart.first_ready and signs.finished_after is not None and not at_once:
        restart = _verified(restart)  # It has done its work, so it can't crash any more.
    return restart.but(phase=Phase.ENDED)


def _has_crashed(restart: Restart, signs: Signs) -> bool:
    earlier = None if restart.crashes else signs.crashed_before
    counts = restart.phase is not Phase.DONE or (earlier or signs.crashed_at or signs.now) < _probation_ends(restart)
    return counts and signs.crashes > restart.crashes


def _verify(restart: Restart, signs: Signs, policy: Policy) -> Restart:
    if restart.phase is Phase.FAILED and signs.ready:
        only_late = restart.failure is not Failure.CRASHED
        if only_late or _due(restart, signs, policy):
            restart = restart.but(phase=Phase.VERIFYING)
    if restart.phase is Phase.VERIFYING and _due(restart, signs, policy):
        if not signs.ready:
            return _failed(restart, Failure.CANT_START if signs.blocked_since else Failure.LATE)
        restart = _verified(restart)
    if restart.phase in (Phase.DONE, Phase.RELEASED) and _due(restart, signs, policy):
        restart = restart.but(phase=Phase.ENDED)
    return restart
