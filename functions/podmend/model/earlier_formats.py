"""Reads what earlier releases stored, and returns today's formats. Nothing else knows these.

fc371c4   On the Lease: `restarts`, with each eviction and whether it was still open.
abb8ab8   The same, and `log`, with each restart as it last stood. The restart under way was in `progress`:
          on the Lease as it began, and on the resource from then on.
Both      On a stopped application: today's `stop` was `requeue`, which is now the name of a setting.
"""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Literal

from podmend.model.objects import Obj, annotations
from podmend.model.record import Failure, Ground, Phase, Record, Remedy, Restart
from podmend.model.stored import PROGRESS, Bound, Count, Frozen, Moment, Rollout, Stop, Stored

_LONG_PAST = timedelta(hours=1)


class _Eviction(Frozen):
    pod: str
    name: str
    hash: str
    fields: tuple[str, ...] = ()
    at: Moment
    grace: Count = 0
    outcome: Literal["open", "matched", "closed"] = "open"


class _Evictions(Stored):
    key = "podmend.dev/restarts"
    attempts: tuple[_Eviction, ...] = ()


class _Log(Stored):
    key = "podmend.dev/log"
    restarts: tuple[Restart, ...] = ()


class _Progress(Bound, Restart):
    key = PROGRESS


class _Requeue(Stop):
    key = "podmend.dev/requeue"


def stop_of(holder: Obj) -> Stop:
    return Stop.of(holder) if Stop.key in annotations(holder) else Stop(**dict(_Requeue.of(holder)))


def markers(found: Mapping[str, str]) -> list[str]:
    """Those of these annotations that have a setting's name, and hold what an earlier release stored."""
    return [_Requeue.key] if found.get(_Requeue.key, "").startswith("{") else []


ON_LEASES = (_Evictions.key, _Log.key, _Progress.key)
"""A write of the record removes these."""


def record_of(lease: Obj | None, resource: Obj | None, now: datetime, has_slot: Callable[[], bool]) -> Record:
    """The stored record, followed by any later restart that an earlier release has made."""
    record = Record.read(lease)
    if not any(obj and annotations(obj).keys() & set(ON_LEASES) for obj in (lease, resource)):
        return record
    for restart in _restarts(lease, resource, now, has_slot):
        latest = record.latest
        if restart.at < latest.at or any(restart.does_the_same_as(each) for each in record.restarts):
            continue
        record = record.with_latest(latest.but(replacement=latest.replacement or restart.pod))
        record = record.followed_by(_with_flags(restart).but(number=latest.number + 1))
    return record


def _restarts(lease: Obj | None, resource: Obj | None, now: datetime, has_slot: Callable[[], bool]) -> list[Restart]:
    evictions = {each.pod: each for each in _Evictions.read(lease).attempts}
    found = list(_Log.read(lease).restarts)
    for each in evictions.values():
        if all(each.pod != logged.removes for logged in found):
            known = each.model_dump(include={"pod", "name", "fields", "at", "grace"})
            found.append(Restart(phase=Phase.REPLACING, revision=each.hash, **known))
    found = sorted((_with_outcome(each, evictions.get(each.removes)) for each in found), key=lambda each: each.at)

    begun, followed = _plain(_Progress.read(lease)), _plain(_Progress.of(resource)) if resource else Restart()
    if found and found[-1].phase is Phase.REPLACING:
        # Its call may have died before the eviction, or nobody may have seen it end.
        latest = begun if begun.does_the_same_as(found[-1]) else found[-1]
        is_open = now - latest.at < _LONG_PAST + timedelta(seconds=latest.grace) or has_slot()
        found[-1] = latest.but(phase=Phase.STARTING if is_open and latest.removes else Phase.ENDED)
    if resource and followed.pod:
        mark = Rollout.of(resource)
        if mark.revision == followed.revision:
            followed = followed.but(min_ready=mark.min_ready, grounds=(Ground.ROLLOUT,))
        found = [each for each in found if not each.does_the_same_as(followed)]
        found = sorted((*found, followed), key=lambda each: each.at)
    return found


def _plain(progress: _Progress) -> Restart:
    return Restart.model_validate(progress.model_dump(exclude={"uid"}))


def _with_outcome(restart: Restart, eviction: _Eviction | None) -> Restart:
    if eviction is None:
        return restart.but(forgiven=restart.remedy is not Remedy.RESIZE)  # `release` removed it, for the breaker.
    closed = eviction.outcome != "open" and restart.phase is Phase.REPLACING
    matched = restart.matched or eviction.outcome == "matched"
    return restart.but(phase=Phase.ENDED if closed else restart.phase, matched=matched)


def _with_flags(restart: Restart) -> Restart:
    verified = restart.phase is Phase.DONE or (restart.phase is Phase.ENDED and restart.ready_since is not None)
    return restart.but(
        verified=verified,
        must_last=restart.failure is Failure.CRASHED and restart.phase in (Phase.FAILED, Phase.VERIFYING),
        faulted=restart.failure is not None and not verified,
        forgiven=restart.forgiven or restart.phase is Phase.RELEASED,
    )
