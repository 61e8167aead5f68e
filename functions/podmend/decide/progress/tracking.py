"""Ties the restart's state machine to the cluster: reads its record and its signs, and says what the budget owes it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from podmend.decide.progress import budget, tally
from podmend.decide.progress import restart as restarts
from podmend.decide.progress.restart import Signs
from podmend.decide.readiness import Health
from podmend.kinds.kind import Pods
from podmend.model import earlier_formats, endings
from podmend.model.budget import BudgetEntry
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, AskLease, BudgetView
from podmend.model.objects import Obj, condition, container_statuses, parse_time, uid
from podmend.model.observation import Observation
from podmend.model.plan import Account
from podmend.model.purpose import Purpose
from podmend.model.record import Phase, Record, Restart
from podmend.model.stored import DRIFT, OBSERVED_GENERATION, Stage, State

_NEED_NO_SLOT = (Stage.NONE, Stage.WATCHED)


@dataclass(frozen=True)
class Tracked:
    """A resource's record, as one look found it."""

    record: Record
    stored: Record | None = None
    """As it is on the Lease. None if that needed no look, or can't be read."""
    unreadable: bool = False


def _is_settled(observed: Observation, pods: Pods) -> bool:
    """Whether the stored verdict names this generation, this pod or none, and no restart."""
    state = observed.state
    same_pod = state.pod == (uid(pods.live) if pods.live else "") or not observed.counted
    # A resize keeps the pod, so only the record tells of one whose call has died.
    may_be_resized = observed.policy.resize == "in-place" and observed.stored(DRIFT) not in (None, "UpToDate")
    this_generation = observed.stored(OBSERVED_GENERATION) == str(observed.generation)
    return this_generation and same_pod and state.stage is Stage.NONE and not may_be_resized


def _budget(observed: Observation) -> BudgetView | None:
    view = observed.try_asking(AskBudget())
    return None if isinstance(view, MissingRight) else view


def _slot(observed: Observation) -> BudgetEntry | None:
    view = _budget(observed)
    return view.lists.slot(observed.uid) if view else None


def _knows_budget(observed: Observation) -> bool:
    return observed.in_budget or AskBudget() in observed.evidence


def read(
    observed: Observation,
    pods: Pods,
    has_begun: Callable[[Restart], bool],
    is_half_done: Callable[[Restart], bool] = lambda _: False,
) -> Tracked:
    """A restart is recorded before it begins. If its call has died since, `has_begun` tells how far it got.

    One that has only written a spec stays as it is, and so keeps its slot.
    """
    has_slot = _knows_budget(observed) and _slot(observed) is not None
    if _is_settled(observed, pods) and not has_slot and AskLease() not in observed.evidence:
        return Tracked(Record())
    if isinstance(lease := observed.try_asking(AskLease()), MissingRight):
        return Tracked(Record(), unreadable=True)
    record = earlier_formats.record_of(lease, observed.resource, observed.now, lambda: _slot(observed) is not None)
    if not record.restarts and (has_slot or observed.state.stage):
        slot = _slot(observed)  # Its Lease has been deleted.
        record = record.followed_by(budget.restart_in(slot)) if slot and slot.number and slot.pod else record
    if record.latest.phase is Phase.STARTING:
        begun = record.with_latest(record.latest.but(phase=Phase.REPLACING))
        if has_begun(record.latest):
            record = begun
        elif not is_half_done(record.latest):
            record = record.without_latest()
    return Tracked(record, Record.read(lease))


def signs(observed: Observation, pods: Pods, health: Health, current: bool) -> Signs:
    if (pod := pods.live) is None:
        return Signs(observed.now, old_pod_stays=bool(pods.leader), over=bool(pods.inactive) and not pods.failed)
    ending, crashes = endings.of_pod(pod), endings.crashes(pod)
    finished = ending is endings.Ending.FINISHED
    return Signs(
        observed.now,
        uid(pod),
        over=bool(pods.inactive) and not pods.failed and not finished,
        finished_after=_time_run(pod) if finished else None,
        disrupted=ending is endings.Ending.DISRUPTED,
        current=current,
        ready=health.readiness.state == "Ready",
        ready_at=_changed_at(pod, "Ready"),
        excused=health.excused,
        broken=health.broken,
        blocked_since=_trying_since(pod) or observed.now if health.blocked else None,
        crashes=crashes.count,
        crashed_at=crashes.latest,
        crashed_before=crashes.first_by,
    )


def _changed_at(pod: Obj, type_: str) -> datetime | None:
    return parse_time(condition(pod, type_).get("lastTransitionTime"))


def _trying_since(pod: Obj) -> datetime | None:
    """A kubelet tries from the moment that it has the pod, and a driver's executors come once it is ready."""
    times = (_changed_at(pod, "PodScheduled"), _changed_at(pod, "Ready"))
    return max(filter(None, times), default=parse_time(pod["metadata"].get("creationTimestamp")))


def _time_run(pod: Obj) -> timedelta:
    ends = [endings.last_end(each) for each in container_statuses(pod)]
    spans = [(parse_time(end.get("startedAt")), parse_time(end.get("finishedAt"))) for end in ends]
    return max((end - start for start, end in spans if start and end), default=timedelta(0))


def advance(before: Restart, observed: Observation, health: Health, shown: Signs) -> Restart:
    if before.phase is Phase.ENDED:
        return before
    restart = restarts.advance(before, shown, observed.policy)
    # The event of an edit usually comes before the news of its commit. If the pod is stale again, that is the next's.
    from_git = any(cause.from_git for cause in restart.causes)
    if observed.commit and not restart.commit and from_git and (shown.current or not shown.pod):
        restart = restart.but(commit=observed.commit)
    if _is_given_up(restart, observed, health):
        return restarts.released(restart)
    if restart.phase is Phase.FAILED and restart.counts_for and not restart.tolerated:
        view = _budget(observed)
        return restart.but(tolerated=bool(view and tally.tolerates(view.lists, restart.counts_for.id, observed.uid)))
    return restart


def _is_given_up(restart: Restart, observed: Observation, health: Health) -> bool:
    """Whether this call is a `release` that applies to this restart."""
    unready = restart.phase is Phase.VERIFYING and restart.ready_since is None
    cant_get_on = health.broken or health.excused or observed.purpose is Purpose.RELEASE_UNREADY
    counts_as_failed = restart.phase is Phase.FAILED or (restart.phase is Phase.VERIFYING and restart.must_last)
    return observed.purpose.releases and (counts_as_failed or (unready and cant_get_on))


def _has_moved_on(state: State, restart: Restart) -> bool:
    stage = restarts.stage(restart)
    if restart.number and restart.number != state.number:
        return True
    return stage is not state.stage and not (stage in _NEED_NO_SLOT and state.stage in _NEED_NO_SLOT)


def account(observed: Observation, restart: Restart, waits_for: str | None) -> Account | None:
    """What the budget should hold for the resource, if it holds something else.

    A verdict is stored after the budget, so the budget needs no look while the restart stands as the verdict says.
    """
    waits = waits_for is not None or observed.state.restart == "waiting"
    if not (
        waits or _has_moved_on(observed.state, restart) or restart.phase is Phase.FAILED or _knows_budget(observed)
    ):
        return None
    if (view := _budget(observed)) is None:
        return None
    wanted = Account(str(observed.ref), observed.uid, restart, waits_for)
    return None if budget.reconciled(view.lists, wanted, observed.policy, observed.now) == view.lists else wanted
