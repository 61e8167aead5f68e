"""The restart's state machine, as a table of state, signs and result."""

from datetime import timedelta

import pytest

from podmend.decide import policy as policies
from podmend.decide.progress.restart import Signs, advance, deadline, holds_slot, needs_mending, released
from podmend.model.record import Change, Failure, Phase, Restart
from tests.support.observations import NOW

POLICY = policies.resolve((("min-ready", "1m", ""),))[0]


def at(minutes):
    return NOW + timedelta(minutes=minutes)


REPLACING = Restart(phase=Phase.REPLACING, pod="old", at=NOW, grace=60)
STARTING = REPLACING.but(phase=Phase.VERIFYING, replacement="new", waiting_since=NOW)
READY = STARTING.but(first_ready=NOW, ready_since=NOW)
DONE = READY.but(phase=Phase.DONE, verified=True)
FAILED = {"phase": Phase.FAILED, "faulted": True, "verified": False}
RECOVERED = {"phase": Phase.ENDED, "faulted": False, "verified": True, "must_last": False}
CRASH = FAILED | {"failure": Failure.CRASHED, "must_last": True}
LATE = STARTING.but(**FAILED, failure=Failure.LATE)
CRASHED = READY.but(**CRASH, crashes=1, ready_since=None)
NO_POD = REPLACING.but(**FAILED, failure=Failure.NO_POD)
RELEASED = released(CRASHED)
RECOVERING = READY.but(**CRASH).but(phase=Phase.VERIFYING)
UP, DOWN = {"pod": "new", "ready": True}, {"pod": "new"}
NEXT = {"replacement": "next", "first_ready": None, "ready_since": None}
BLOCKED, LOST = DOWN | {"broken": True, "blocked_since": NOW}, DOWN | {"broken": True, "disrupted": True}

TABLE = {
    "the old pod may take its grace period and a minute": (REPLACING, 1.9, {"old_pod_stays": True}, {}),
    "an old pod that stays is a failure": (
        REPLACING,
        2,
        {"old_pod_stays": True},
        FAILED | {"failure": Failure.OLD_POD_STAYS},
    ),
    "the new pod may take two minutes": (REPLACING, 2.9, {}, {}),
    "no new pod is a failure": (REPLACING, 3, {}, FAILED | {"failure": Failure.NO_POD}),
    "ready-timeout doesn't run out in the old pod's grace period": (REPLACING.but(grace=3600), 61, {}, {}),
    "a list from before the eviction moves nothing": (REPLACING, 9, {"pod": "old", "ready": True}, {}),
    "a new pod is verified": (
        REPLACING,
        1,
        DOWN,
        {"phase": Phase.VERIFYING, "replacement": "new", "waiting_since": at(1)},
    ),
    "a pod that comes late is verified too": (
        NO_POD,
        9,
        DOWN,
        {"phase": Phase.VERIFYING, "replacement": "new", "waiting_since": at(9)},
    ),
    "a match is remembered for the breaker": (STARTING, 1, DOWN | {"current": True}, {"matched": True}),
    "readiness starts the clock": (STARTING, 1, UP, {"first_ready": at(1), "ready_since": at(1)}),
    "ready, but not for long enough": (READY, 0.9, UP, {}),
    "ready for min-ready": (READY, 1, UP, {"phase": Phase.DONE, "verified": True}),
    "unreadiness stops the clock": (READY, 1, DOWN, {"ready_since": None}),
    "so does one between two looks": (READY, 1, UP | {"ready_at": at(0.5)}, {"ready_since": at(0.5)}),
    "not ready in time": (STARTING, 30, DOWN, FAILED | {"failure": Failure.LATE}),
    "a scheduling gate is no failure": (STARTING, 99, DOWN | {"excused": True}, {"waiting_since": None}),
    "a deleted replacement's successor gets no more time": (
        STARTING,
        30,
        {"pod": "next"},
        FAILED | {"failure": Failure.LATE, "replacement": "next"},
    ),
    "a crash fails it though it is ready again": (
        READY,
        2,
        UP | {"crashes": 1},
        CRASH | {"crashes": 1, "ready_since": None},
    ),
    "a crash on probation, however late it is seen": (
        DONE,
        15,
        UP | {"crashes": 1, "crashed_at": at(9)},
        CRASH | {"crashes": 1, "ready_since": None},
    ),
    "so is a loop that began on probation": (
        DONE,
        11,
        DOWN | {"crashes": 4, "crashed_at": at(10.5), "crashed_before": at(9.5)},
        CRASH | {"crashes": 4, "ready_since": None},
    ),
    "the operator's retry shows a crash": (
        DONE,
        9,
        {"pod": "next", "is_retry": True},
        CRASH | {"crashes": 1} | NEXT | {"waiting_since": at(9)},
    ),
    "but not after probation": (DONE, 10, {"pod": "next", "is_retry": True}, {"phase": Phase.ENDED}),
    "nor of one that was only late": (
        LATE,
        40,
        {"pod": "next", "is_retry": True},
        {"phase": Phase.VERIFYING, "waiting_since": at(40)} | NEXT,
    ),
    "a pod that follows a crashed one is verified afresh": (
        CRASHED,
        4,
        {"pod": "next"},
        {"phase": Phase.VERIFYING, "waiting_since": at(4), "crashes": 0} | NEXT,
    ),
    "and must last ten minutes too": (RECOVERING, 9.9, UP, {}),
    "and no longer": (RECOVERING, 10, UP, RECOVERED),
    "or min-ready, if it lacks the change": (RECOVERING.but(strayed=True), 1, UP, RECOVERED | {"phase": Phase.DONE}),
    "or until it has done its work": (
        RECOVERING.but(counted=True),
        5,
        DOWN | {"finished_after": timedelta(minutes=5)},
        RECOVERED | {"ready_since": None},
    ),
    "a fault that passes in time is forgotten": (
        STARTING.but(faulted=True),
        1,
        UP,
        {"faulted": False, "first_ready": at(1), "ready_since": at(1)},
    ),
    "a crash after probation is none of the restart's": (DONE, 11, UP | {"crashes": 1}, {"phase": Phase.ENDED}),
    "unreadiness after Done is no failure": (DONE, 5, DOWN, {}),
    "probation ends with its pod": (DONE, 5, {}, {"phase": Phase.ENDED}),
    "one that was only late needs min-ready": (
        LATE,
        40,
        UP,
        {"phase": Phase.VERIFYING, "first_ready": at(40), "ready_since": at(40)},
    ),
    "one that crashed stays failed for ten ready minutes": (
        CRASHED.but(ready_since=at(1)),
        10.9,
        UP | {"crashes": 1},
        {},
    ),
    "and has then recovered": (CRASHED.but(ready_since=at(1)), 11, UP | {"crashes": 1}, RECOVERED),
    "unless it crashes again": (
        CRASHED.but(ready_since=at(1)),
        11,
        UP | {"crashes": 2},
        {"crashes": 2, "ready_since": None},
    ),
    "an image may take two minutes to pull": (STARTING, 1.9, BLOCKED, {"faulted": True}),
    "one that can't be pulled by then has failed": (STARTING, 2, BLOCKED, FAILED | {"failure": Failure.CANT_START}),
    "until it recovers": (
        STARTING.but(**FAILED, failure=Failure.CANT_START),
        3,
        UP,
        {"phase": Phase.VERIFYING, "first_ready": at(3), "ready_since": at(3)},
    ),
    "a pod that loses its node proves nothing": (STARTING, 1, LOST, {"phase": Phase.ENDED}),
    "nor does that undo a failure": (CRASHED, 1, LOST, {}),
    "a canary that finishes at once has failed": (
        STARTING.but(counted=True),
        1,
        DOWN | {"finished_after": timedelta(seconds=3)},
        FAILED | {"failure": Failure.FINISHED},
    ),
    "so has another try of a failed change": (
        STARTING.but(mends=Change(id="x")),
        1,
        DOWN | {"finished_after": timedelta(seconds=3)},
        FAILED | {"failure": Failure.FINISHED},
    ),
    "one that ran for longer than min-ready hasn't": (
        STARTING.but(counted=True),
        9,
        DOWN | {"finished_after": timedelta(minutes=5)},
        {"phase": Phase.ENDED},
    ),
    "a restart may bring its own min-ready": (READY.but(min_ready=300), 4.9, UP, {}),
    "a released one never takes a slot again": (RELEASED, 5, DOWN | {"crashes": 2}, {"crashes": 2}),
    "and ends once it works": (RELEASED.but(ready_since=NOW), 10, UP | {"crashes": 1}, {"phase": Phase.ENDED}),
}


@pytest.mark.parametrize("case", TABLE)
def test_advance(case):
    state, minutes, signs, changes = TABLE[case]
    assert advance(state, Signs(at(minutes), **signs), POLICY) == state.but(**changes)


@pytest.mark.parametrize("state", [REPLACING, STARTING, DONE, CRASHED, NO_POD, RELEASED, Restart()])
def test_a_suspension_ends_any_restart(state):
    assert advance(state, Signs(NOW, "new", over=True), POLICY).phase is Phase.ENDED


@pytest.mark.parametrize(
    ("state", "slot", "mending", "minutes"),
    [
        (REPLACING, True, False, 3),
        (STARTING, True, True, 30),
        (READY, True, False, 1),
        (DONE, False, False, 10),
        (CRASHED, True, True, None),
        (CRASHED.but(was_broken=True), False, True, None),
        (CRASHED.but(tolerated=True), False, True, None),
        (RELEASED, False, True, None),
        (released(RECOVERING), False, False, 10),
        (Restart(), False, False, None),
    ],
)
def test_what_follows_from_a_state(state, slot, mending, minutes):
    assert (holds_slot(state), needs_mending(state), deadline(state, POLICY, Signs(NOW))) == (
        slot,
        mending,
        minutes and at(minutes),
    )
