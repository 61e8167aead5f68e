"""Ties the restart's state machine to the cluster: finds its record, reads its signs, and keeps its slot in step."""

from datetime import timedelta

from podmend.decide import breaker
from podmend.decide.readiness import Health
from podmend.decide.restart import PROBATION, Signs, holds_slot
from podmend.kinds.kind import Pods
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, annotations, condition, container_statuses, dig, parse_time, phase, uid
from podmend.model.observation import AskBudget, AskLease, BudgetView, Observation, Release
from podmend.model.plan import BudgetChange, FinishRestart
from podmend.model.stored import DRIFT, ON_PODS, Phase, Restart


def latest(seen: Observation, pods: Pods) -> Restart:
    """The resource's record, or the Lease's if that tells of a later eviction.

    An eviction is recorded on the Lease before it is made, and on the resource only afterwards. The call may have
    died in between, or have been an earlier release's, which keeps no record on the resource.
    """
    stored = Restart.of(seen.resource)
    if (
        seen.evicted
        and seen.evicted.uid == seen.uid
        and seen.evicted.pod != stored.pod
        and seen.evicted.at >= stored.at
    ):
        return seen.evicted
    # No verdict needs the Lease, so it stands without the right to read it.
    if not _may_be_unrecorded(seen, pods, stored) or isinstance(lease := seen.try_asking(AskLease()), MissingRight):
        return stored
    evicted = [each for each in lease.history.attempts if not (pods.live and each.pod == uid(pods.live))]
    if not evicted or (last := evicted[-1]).outcome != "open" or last.pod == stored.pod:
        return stored
    forgotten = seen.now - last.at > timedelta(seconds=last.grace) + seen.policy.ready_timeout + PROBATION
    if forgotten and not _has_slot(seen):
        return stored
    if lease.restart and (lease.restart.uid, lease.restart.pod) == (seen.uid, last.pod):
        return lease.restart
    known = last.model_dump(include={"pod", "name", "fields", "at", "grace"})
    return Restart(uid=seen.uid, phase=Phase.REPLACING, revision=last.hash, **known)


def _may_be_unrecorded(seen: Observation, pods: Pods, stored: Restart) -> bool:
    """Whether to read the Lease. A settled resource never does, nor one whose restart goes as recorded."""
    if seen.state.restart == "flying" and stored.phase is not Phase.REPLACING:
        return True
    if not holds_slot(stored) and _has_slot(seen):
        return True
    if pods.live and annotations(pods.live).keys() & set(ON_PODS):
        return False
    if stored.replacement and not (pods.live and uid(pods.live) == stored.replacement):
        return True
    # Its pod is gone or new, and it may have been due for a restart.
    approved = seen.policy.approve not in ("", stored.revision)
    due = seen.verdict_is_behind or approved or seen.stored(DRIFT) not in (None, "UpToDate", "Restarting")
    return due and not pods.inactive and (not pods.live or seen.stored(DRIFT) is not None)


def _has_slot(seen: Observation) -> bool:
    view = seen.try_asking(AskBudget()) if seen.in_budget else None
    return isinstance(view, BudgetView) and view.lists.slot(seen.uid) is not None


def _bad_ends(pod: Obj) -> list[tuple[int, Obj]]:
    """For each container whose latest end was no clean exit: how often it has ended, and how."""
    found = []
    for container in container_statuses(pod):
        end = dig(container, "state", "terminated") or dig(container, "lastState", "terminated")
        if end and end.get("exitCode"):
            # The kubelet counts a restart only when the container runs again.
            found.append((container.get("restartCount", 0) + (dig(container, "state", "running") is None), end))
    return found


def signs(seen: Observation, pods: Pods, health: Health, current: bool) -> Signs:
    if (pod := pods.live) is None:
        return Signs(seen.now, old_pod_stays=bool(pods.leader), over=bool(pods.inactive))
    ends = _bad_ends(pod)
    return Signs(
        seen.now,
        uid(pod),
        over=bool(pods.inactive) or phase(pod) == "Succeeded",
        current=current,
        ready=health.readiness.state == "Ready",
        ready_at=parse_time(condition(pod, "Ready").get("lastTransitionTime")),
        excused=health.excused,
        crashes=sum(count for count, _ in ends) + (phase(pod) == "Failed"),
        crashed_at=max(filter(None, (parse_time(end.get("finishedAt")) for _, end in ends)), default=None),
    )


def is_released(restart: Restart, seen: Observation, health: Health) -> bool:
    """Whether this call is a `release` that applies to this restart."""
    unready = restart.phase is Phase.VERIFYING and restart.ready_since is None
    given_up = unready and (health.broken or seen.releasing is Release.UNREADY)
    return seen.releasing is not None and (restart.phase is Phase.FAILED or given_up)


def has_lost_slot(seen: Observation, restart: Restart) -> bool:
    """Another call, or an earlier release, may free a failed one's while its pod is ready between two crashes."""
    limited = (seen.policy.max_restarts, seen.policy.max_restarts_per_namespace) != (None, None)
    view = seen.try_asking(AskBudget()) if limited and restart.phase is Phase.FAILED else None
    return isinstance(view, BudgetView) and view.lists.slot(seen.uid) is None


def slot_change(old: Restart, new: Restart, lost: bool = False) -> tuple[BudgetChange, ...]:
    if new.phase is Phase.FAILED and holds_slot(new) and (old.phase is not Phase.FAILED or lost):
        return (BudgetChange.RETAKE,)
    return (BudgetChange.FREE,) if holds_slot(old) and not holds_slot(new) and new.phase is not Phase.ENDED else ()


def finish(seen: Observation, pods: Pods, old: Restart, new: Restart) -> FinishRestart | None:
    """Closes a restart that has ended, and frees a slot that no restart accounts for."""
    ends = new.phase is Phase.ENDED and old.phase is not Phase.ENDED
    if not ends and (holds_slot(old) or holds_slot(new) or not _has_slot(seen)):
        return None
    lease, view = seen.try_asking(AskLease()), seen.try_asking(AskBudget())
    if isinstance(lease, MissingRight) or isinstance(view, MissingRight):
        return None
    history = breaker.closed(lease.history, new, uid(pods.live) if pods.live else "")
    free = view.lists.slot(seen.uid) is not None
    return FinishRestart(history, free) if free or history != lease.history else None
