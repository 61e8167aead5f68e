"""The drift job: follow the restart that is under way, find out whether the pod is stale, and mend or hold it."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from podmend.decide.gates import breaker, order, preflight
from podmend.decide.gates.candidate import Candidate, StalePod
from podmend.decide.progress import budget, remedies, tracking
from podmend.decide.progress import restart as restarts
from podmend.decide.readiness import Health
from podmend.decide.staleness import baseline, causes, inputs, reservations
from podmend.decide.staleness.compare import Comparison
from podmend.kinds.kind import Kind, Pods
from podmend.kinds.restartable import Restartable
from podmend.model.leases import AskBudget, AskLease, BudgetView
from podmend.model.objects import Obj, annotations, format_time, name, parse_time
from podmend.model.observation import Observation
from podmend.model.plan import BudgetChange, Event, FinishRestart, Hold, Patch, StartRestart, Step, annotate
from podmend.model.policy import RESTART
from podmend.model.reasons import DriftState, Reason
from podmend.model.reference import POD
from podmend.model.report import Action, Drift
from podmend.model.stored import DRIFT, RESTART_AT, STALE_SINCE, BudgetEntry, Failure, Phase, Remedy, Restart, Rollout
from podmend.model.text import joined
from podmend.podspec import sizes

_OVERDUE = timedelta(minutes=1)
_OLD_POD_STAYS = "the pod is terminating and overdue; check its node and finalizers"
_FAILURES = {
    Failure.CRASHED: (Reason.FAILED, "the replacement has crashed"),
    Failure.LATE: (Reason.FAILED, "the replacement didn't become ready within ready-timeout"),
    Failure.NO_POD: (Reason.NO_REPLACEMENT, "no replacement has appeared; check the operator's log"),
    Failure.OLD_POD_STAYS: (Reason.TERMINATING, _OLD_POD_STAYS),
}


@dataclass(frozen=True)
class DriftPlan:
    drift: Drift | None
    """None for a kind whose own operator follows its edits, while it does."""
    message: str
    restart: Restart = field(default_factory=Restart)
    steps: tuple[Step, ...] = ()
    budget: tuple[BudgetChange, ...] = ()
    stamp: Patch | None = None
    """All that is to be written on the pod."""
    stale_pod: str = ""
    to_remove: tuple[str, ...] = ()
    """Annotations to remove from the resource."""
    failure: Event | None = None
    remark: str = ""
    """For the report only: it changes with each slot."""
    actions: tuple[Action, ...] = ()
    """Those that need no step."""
    look_again: datetime | None = None

    @property
    def waits(self) -> bool:
        return self.drift is not None and self.drift.reason is Reason.BUDGET


def decide(kind: Restartable, observed: Observation, pods: Pods, health: Health) -> DriftPlan:
    if kind.pooled(observed.resource):
        return _pooled(kind, observed, pods)
    if not pods.live:
        before = tracking.latest(observed, pods)
        restart = tracking.advance(before, observed, health, tracking.signs(observed, pods, health, current=False))
        if restart.inputs and not restart.replacement and restart.phase is not Phase.ENDED:
            restart = restart.but(inputs=inputs.read(kind, observed).present)  # The next pod will start with these.
        return with_progress(_without_pod(kind, observed, pods, restart), kind, observed, pods, before, restart)

    comparison = Comparison(kind, observed, pods.live)
    if observed.verdict_is_behind and observed.policy.mode == "enforce" and comparison.was_edited:
        # An eviction is likely, and will need them all.
        observed.expect(comparison.replacement, AskBudget(), AskLease())
    resized = observed.policy.resize == "in-place" and comparison.was_edited and comparison.judge().current
    before = tracking.latest(observed, pods, comparison.hash if resized else "")
    why = causes.find(comparison, pods, before)
    signs = tracking.signs(observed, pods, health, current=why.spec.current)
    if restarts.is_resizing(before, why.pod):
        signs = replace(signs, size=sizes.standing(comparison.whole_pod))
    restart = tracking.advance(before, observed, health, signs)
    why = replace(why, unresized=restart.fields) if restart.phase is Phase.WAITING else why
    plan = _with_pod(StalePod(reservations.with_approval(kind, observed, why), pods, why, restart, comparison), health)
    return with_progress(plan, kind, observed, pods, before, restart)


def with_progress(
    plan: DriftPlan, kind: Kind, observed: Observation, pods: Pods, old: Restart, new: Restart
) -> DriftPlan:
    """The plan, with all that follows from the restart's step from `old` to `new`."""
    released = new.phase is Phase.RELEASED and old.phase is not Phase.RELEASED
    if released:
        plan = replace(plan, steps=())  # A restart that this allows is the next call's.
    elif any(isinstance(step, StartRestart) for step in plan.steps):
        return replace(plan, restart=old)
    finish, failed = tracking.finish(observed, pods, old, new), new.phase is Phase.FAILED
    deadline = restarts.deadline(new, tracking.policy_for(new, observed), bool(pods.leader and not pods.live))
    request_is_over = observed.policy.restart and not causes.is_requested(observed, pods)
    used_up = {RESTART: request_is_over, Rollout.key: _mark_is_outdated(observed, plan.drift, new)}
    return replace(
        plan,
        drift=plan.drift.but(failed=True) if plan.drift and failed else plan.drift,
        restart=new,
        steps=(*plan.steps, finish) if finish else plan.steps,
        budget=(*tracking.slot_change(old, new, tracking.has_lost_slot(observed, old)), *_queue(observed, plan.waits)),
        to_remove=(*plan.to_remove, *(key for key, over in used_up.items() if over)),
        failure=Event("Stuck", _failure(new)[1], warning=True) if failed and old.failure is None else None,
        actions=(_release(kind, observed),) if released else plan.actions,
        look_again=min(filter(None, (plan.look_again, deadline)), default=None),
    )


def _mark_is_outdated(observed: Observation, drift: Drift | None, restart: Restart) -> bool:
    """After a revert, a rollout's mark must not let the same change through again.

    It stays on a settled resource, so that the rollout can go on where it stopped.
    """
    if not observed.stored(Rollout.key) or drift is None:
        return False
    settled = restart.phase is Phase.ENDED and drift.state == observed.stored(DRIFT) == "UpToDate"
    return not settled and Rollout.of(observed.resource).revision not in (restart.revision, drift.hash)


def unreadable(kind: Kind, observed: Observation, message: str) -> DriftPlan:
    """It stops waiting for the budget. A restart of it can't be verified, and so keeps its slot until `release`."""
    plan = DriftPlan(Drift(state="Stuck", reason=Reason.MALFORMED), message, Restart.of(observed.resource))
    if observed.releasing and restarts.holds_slot(plan.restart):
        released = plan.restart.but(phase=Phase.RELEASED)
        return replace(plan, restart=released, budget=(BudgetChange.FREE,), actions=(_release(kind, observed),))
    return replace(plan, budget=_queue(observed, waits=False))


def _release(kind: Kind, observed: Observation) -> Action:
    return Action(verb="release", target=f"{kind.type.kind}/{observed.ref.name}")


def _pooled(kind: Restartable, observed: Observation, pods: Pods) -> DriftPlan:
    """The pod is stamped all the same, so that it is judged exactly once it is claimed."""
    text = kind.pooled(observed.resource)
    if pods.live is None:
        return DriftPlan(Drift(state="UpToDate"), text)
    comparison = Comparison(kind, observed, pods.live)
    why = replace(causes.find(comparison, pods, Restart()), requested=False, failed=False)
    held = Drift(state="Held", hash=why.revision, fields=why.fields, reason=Reason.POOL)
    stamp = _on_pod(StalePod(observed, pods, why, Restart(), comparison), None)
    return DriftPlan(held if why.causes else Drift(state="UpToDate"), text, stamp=stamp)


def _with_pod(stale: StalePod, health: Health) -> DriftPlan:
    observed, why = stale.observed, stale.why
    hold = order.hold(stale) if why.causes else None
    if hold is None and why.spec.remembered:
        # Admission may have changed since that comparison, so it isn't enough for an eviction.
        afresh = causes.find(stale.comparison, stale.pods, stale.restart, afresh=True)
        return _with_pod(replace(stale, why=replace(afresh, unresized=why.unresized)), health)
    # `status` may lack a right that the function has, and then goes by the function's verdict.
    blind = observed.trusted and (why.inputs.unchecked or Reason.MODE in observed.trusted)
    if not why.causes and blind and (stored := order.stored_hold(stale)):
        return DriftPlan(Drift(state=stored.state, reason=stored.reason), observed.state.drift, stale_pod=why.pod)
    if not why.causes:
        plan = current(stale.restart, observed, why.revision, why.spec.note)
    elif hold:
        plan = held(stale, hold)
        plan = replace(plan, remark=joined(plan.remark, preflight.remedy(stale)))
        if hold.reason is Reason.BREAKER and observed.releasing:
            forgiven = FinishRestart(breaker.forgiven(stale.past, why.revision), free_slot=False)
            plan = replace(plan, steps=(forgiven,), actions=(_release(stale.comparison.kind, observed),))
    else:
        plan = starting(stale, *remedies.least(stale, health.broken))
    assert plan.drift
    whole = reservations.amend(stale, plan.drift, plan.message)
    steps = (*plan.steps, *whole.steps)
    return replace(plan, drift=whole.drift, message=whole.message, steps=steps, stamp=_on_pod(stale, hold))


def _on_pod(stale: StalePod, hold: Hold | None) -> Patch | None:
    """Its stamp, its baseline, its notice and the clock for `max-stale`, in one write."""
    why, pod = stale.why, stale.pod
    notes: dict[str, str | None] = {}
    notes |= baseline.notes(stale.observed, pod, why.baseline)
    if hold and hold.notice:
        notes[RESTART_AT] = hold.notice
    if hold and stale.observed.policy.max_stale is not None and STALE_SINCE not in annotations(pod):
        notes[STALE_SINCE] = format_time(stale.stale_since)
    if not why.causes:
        notes |= dict.fromkeys(annotations(pod).keys() & {RESTART_AT, STALE_SINCE})
    stamp = why.spec.record
    return Patch.of(POD, pod, annotate({**(annotations(stamp.body) if stamp else {}), **notes})) if notes else stamp


def _drift(stale: Candidate, state: DriftState, reason: Reason | None = None) -> Drift:
    return Drift(state=state, hash=stale.why.revision, fields=stale.why.fields, causes=stale.why.causes, reason=reason)


def starting(stale: Candidate, step: StartRestart, note: str = "") -> DriftPlan:
    return DriftPlan(_drift(stale, "Drifted"), joined(str(stale.why), note), steps=(step,), stale_pod=stale.why.pod)


def held(stale: Candidate, hold: Hold) -> DriftPlan:
    observed, drift = stale.observed, _drift(stale, hold.state, hold.reason).but(hold=joined(hold.text))
    plan = DriftPlan(drift, f"{stale.why}: {hold.text}", stale_pod=stale.why.pod, look_again=hold.until)
    if hold.reason is Reason.BUDGET and Reason.BUDGET not in observed.trusted:
        return replace(
            plan, remark=budget.holders(observed.budget().lists, observed.ref.namespace, name_all=observed.planning)
        )
    return plan


def current(restart: Restart, observed: Observation, revision: str | None, note: str = "") -> DriftPlan:
    """For a pod that isn't stale, though the restart that brought it may not be over."""
    if restart.phase is Phase.FAILED:
        reason, text = _failure(restart)
        return DriftPlan(_of(restart, "Stuck", reason).but(hash=revision), text)
    if restart.phase is Phase.REPLACING and restart.remedy is Remedy.RESIZE:
        return under_way(restart, "Restarting", "the pod is being resized in place")
    matches = joined("the pod matches the spec", note)
    if restart.phase is Phase.VERIFYING and restart.ready_since:
        until = format_time(restart.ready_since + tracking.policy_for(restart, observed).min_ready)
        drift = Drift(state="UpToDate", hash=revision, reason=Reason.VERIFYING)
        return DriftPlan(drift, joined(matches, f"it must stay ready until {until}"))
    return DriftPlan(Drift(state="UpToDate", hash=revision), matches)


def _of(restart: Restart, state: DriftState, reason: Reason | None) -> Drift:
    return Drift(state=state, hash=restart.revision, fields=restart.fields, causes=restart.causes, reason=reason)


def under_way(restart: Restart, state: DriftState, text: str, reason: Reason | None = None) -> DriftPlan:
    return DriftPlan(_of(restart, state, reason), f"{causes.describe(restart.causes, restart.fields)}: {text}")


def _failure(restart: Restart) -> tuple[Reason, str]:
    reason, text = _FAILURES[restart.failure or Failure.LATE]
    advice = "; correct or revert the spec, or run podmend release" if reason is Reason.FAILED else ""
    return reason, f"{causes.describe(restart.causes, restart.fields)}: {text}{advice}"


def _without_pod(kind: Restartable, observed: Observation, pods: Pods, restart: Restart) -> DriftPlan:
    ours = restart.phase is not Phase.ENDED and not restart.replacement
    pins = kind.pins(observed, restart.name) if ours else ()

    def plan(state: DriftState, text: str, reason: Reason | None = None) -> DriftPlan:
        if not ours:
            return DriftPlan(Drift(state=state, reason=reason), text)
        return replace(under_way(restart, state, text, reason), to_remove=pins)

    if pods.leader and _overdue(pods.leader, observed, restart if ours else None):
        return plan("Stuck", _OLD_POD_STAYS, Reason.TERMINATING)
    if pods.inactive:
        return plan("UpToDate", "")
    if pods.leader:
        return plan("Restarting", "the pod is being replaced" if ours else "the pod is terminating")
    if any(name(pod) == kind.pod_name(observed.resource) for pod in observed.pods):
        return plan("Unknown", "a pod has the name, but this resource doesn't own it", Reason.FOREIGN)
    if fault := kind.desired(observed.resource).fault:
        return plan("Stuck", f"the operator can't build a pod: {fault}", Reason.UNBUILDABLE)
    if restart.phase in (Phase.FAILED, Phase.RELEASED):
        reason, text = _FAILURES[Failure.NO_POD]
        return plan("Stuck", text, reason)
    return plan("Restarting", "the pod is being replaced") if ours else plan("UpToDate", "")


def _overdue(pod: Obj, observed: Observation, eviction: Restart | None) -> bool:
    if eviction:
        return eviction.failure is Failure.OLD_POD_STAYS
    due = parse_time(pod["metadata"]["deletionTimestamp"]) or observed.now
    return observed.now > due + min(_OVERDUE, observed.policy.ready_timeout)


def _queue(observed: Observation, waits: bool) -> tuple[BudgetChange, ...]:
    """Joins or leaves the budget's waiters."""
    if waits:
        lists = observed.budget().lists
        claim = BudgetEntry(ref=str(observed.ref), uid=observed.uid)
        return (BudgetChange.JOIN,) if budget.join(lists, claim) != lists else ()
    may_be_listed = observed.in_budget or (observed.state.restart == "waiting" and observed.policy.mode != "off")
    view = observed.try_asking(AskBudget()) if may_be_listed else None
    return (BudgetChange.LEAVE,) if isinstance(view, BudgetView) and view.lists.waits(observed.uid) else ()
