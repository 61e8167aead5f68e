"""Ties the restart's state machine to the cluster: finds its record, reads its signs, and keeps its slot in step."""

from datetime import timedelta

from podmend.decide.gates import breaker
from podmend.decide.progress import restart as restarts
from podmend.decide.progress.restart import PROBATION, Signs, holds_slot
from podmend.decide.readiness import Health
from podmend.kinds.kind import Pods
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, AskLease, BudgetView
from podmend.model.objects import Obj, annotations, condition, container_statuses, dig, parse_time, phase, uid
from podmend.model.observation import Observation, Release
from podmend.model.plan import BudgetChange, FinishRestart
from podmend.model.policy import Policy
from podmend.model.stored import DRIFT, STAMPS, History, Phase, Remedy, Restart, Rollout


def latest(observed: Observation, pods: Pods, resized_to: str = "") -> Restart:
    """The resource's record, or the Lease's if that tells of a later restart.

    A restart is recorded on the Lease before it begins, and on the resource only afterwards. The call may have
    died in between, or have been an earlier release's, which keeps no record on the resource.
    `resized_to` is the spec's revision, if the pod has taken that on since it was stamped.
    """
    stored = Restart.of(observed.resource)
    if (
        (new := observed.started)
        and new.uid == observed.uid
        and new.identity != stored.identity
        and new.at >= stored.at
    ):
        return new
    # No verdict needs the Lease, so it stands without the right to read it.
    unsure = resized_to or _may_be_unrecorded(observed, pods, stored)
    if not unsure or isinstance(lease := observed.try_asking(AskLease()), MissingRight):
        return stored
    noted = lease.restart if lease.restart and lease.restart.uid == observed.uid else stored
    if pods.live and (noted.pod, noted.revision, noted.remedy) == (uid(pods.live), resized_to, Remedy.RESIZE):
        return stored if noted.identity == stored.identity else noted
    return _unrecorded_eviction(observed, pods, lease.history, stored, noted) or stored


def _unrecorded_eviction(
    observed: Observation, pods: Pods, history: History, stored: Restart, noted: Restart
) -> Restart | None:
    evicted = [each for each in history.attempts if not (pods.live and each.pod == uid(pods.live))]
    if not evicted or (last := evicted[-1]).outcome != "open" or last.pod == stored.removes:
        return None
    forgotten = observed.now - last.at > timedelta(seconds=last.grace) + observed.policy.ready_timeout + PROBATION
    if forgotten and not _has_slot(observed):
        return None
    if noted.removes == last.pod:
        return noted
    known = last.model_dump(include={"pod", "name", "fields", "at", "grace"})
    return Restart(uid=observed.uid, phase=Phase.REPLACING, revision=last.hash, **known)


def _may_be_unrecorded(observed: Observation, pods: Pods, stored: Restart) -> bool:
    """Whether to read the Lease. A settled resource never does, nor one whose restart goes as recorded."""
    if observed.state.restart == "flying" and stored.phase is not Phase.REPLACING:
        return True
    if not holds_slot(stored) and _has_slot(observed):
        return True
    if pods.live and annotations(pods.live).keys() & set(STAMPS):
        return False
    if stored.replacement and not (pods.live and uid(pods.live) == stored.replacement):
        return True
    # Its pod is gone or new, and it may have been due for a restart.
    policy = observed.policy
    other_causes = policy.restart or policy.restart_on or policy.on_config_change == "restart"
    called_for = other_causes or policy.on_failure == "recreate" or policy.approve not in ("", stored.revision)
    due = observed.verdict_is_behind or called_for or observed.stored(DRIFT) not in (None, "UpToDate", "Restarting")
    return bool(due) and not pods.inactive and (not pods.live or observed.stored(DRIFT) is not None)


def _has_slot(observed: Observation) -> bool:
    view = observed.try_asking(AskBudget()) if observed.in_budget else None
    return isinstance(view, BudgetView) and view.lists.slot(observed.uid) is not None


def _bad_ends(pod: Obj) -> list[tuple[int, Obj]]:
    """For each container whose latest end was no clean exit: how often it has ended, and how."""
    found = []
    for container in container_statuses(pod):
        end = dig(container, "state", "terminated") or dig(container, "lastState", "terminated")
        if end and end.get("exitCode"):
            # The kubelet counts a restart only when the container runs again.
            found.append((container.get("restartCount", 0) + (dig(container, "state", "running") is None), end))
    return found


def crashes(pod: Obj) -> int:
    return sum(count for count, _ in _bad_ends(pod)) + (phase(pod) == "Failed")


def signs(observed: Observation, pods: Pods, health: Health, current: bool) -> Signs:
    over = bool(pods.inactive) and not pods.failed
    if (pod := pods.live) is None:
        return Signs(observed.now, old_pod_stays=bool(pods.leader), over=over)
    ends = _bad_ends(pod)
    return Signs(
        observed.now,
        uid(pod),
        over=over or phase(pod) == "Succeeded",
        current=current,
        ready=health.readiness.state == "Ready",
        ready_at=parse_time(condition(pod, "Ready").get("lastTransitionTime")),
        excused=health.excused,
        crashes=crashes(pod),
        crashed_at=max(filter(None, (parse_time(end.get("finishedAt")) for _, end in ends)), default=None),
    )


def policy_for(restart: Restart, observed: Observation) -> Policy:
    """A rollout may bring its own `min-ready`, though no shorter one than a locked policy's."""
    policy, rollout = observed.policy, Rollout.of(observed.resource) if observed.stored(Rollout.key) else None
    if not rollout or rollout.min_ready is None or rollout.revision != restart.revision:
        return policy
    own = timedelta(seconds=rollout.min_ready)
    return policy.model_copy(update={"min_ready": max(own, policy.min_ready) if "min-ready" in policy.locked else own})


def advance(before: Restart, observed: Observation, health: Health, shown: Signs) -> Restart:
    if before.phase is Phase.ENDED:
        return before
    restart = restarts.advance(before, shown, policy_for(before, observed))
    # The event of an edit usually comes before the news of its commit. If the pod is stale again, that is the next's.
    from_git = any(cause.from_git for cause in restart.causes)
    if observed.commit and not restart.commit and from_git and (shown.current or not shown.pod):
        restart = restart.but(commit=observed.commit)
    return restart.but(phase=Phase.RELEASED) if _is_released(restart, observed, health) else restart


def _is_released(restart: Restart, observed: Observation, health: Health) -> bool:
    """Whether this call is a `release` that applies to this restart."""
    unready = restart.phase is Phase.VERIFYING and restart.ready_since is None
    given_up = unready and (health.broken or observed.releasing is Release.UNREADY)
    return observed.releasing is not None and (restart.phase is Phase.FAILED or given_up)


def has_lost_slot(observed: Observation, restart: Restart) -> bool:
    """Whether a failed restart has no slot. Another call may have freed it while the pod was briefly ready."""
    view = (
        observed.try_asking(AskBudget()) if observed.policy.limits_restarts and restart.phase is Phase.FAILED else None
    )
    return isinstance(view, BudgetView) and view.lists.slot(observed.uid) is None


def slot_change(old: Restart, new: Restart, lost: bool = False) -> tuple[BudgetChange, ...]:
    if new.phase is Phase.FAILED and holds_slot(new) and (old.phase is not Phase.FAILED or lost):
        return (BudgetChange.RETAKE,)
    return (BudgetChange.FREE,) if holds_slot(old) and not holds_slot(new) and new.phase is not Phase.ENDED else ()


def finish(observed: Observation, pods: Pods, old: Restart, new: Restart) -> FinishRestart | None:
    """Closes a restart that has ended, and frees a slot that no restart accounts for."""
    ends = new.phase is Phase.ENDED and old.phase is not Phase.ENDED
    if not ends and (holds_slot(old) or holds_slot(new) or not _has_slot(observed)):
        return None
    lease, view = observed.try_asking(AskLease()), observed.try_asking(AskBudget())
    if isinstance(lease, MissingRight) or isinstance(view, MissingRight):
        return None
    history = breaker.closed(lease.history, new, uid(pods.live) if pods.live else "")
    free = view.lists.slot(observed.uid) is not None
    return FinishRestart(history, free) if free or history != lease.history else None
