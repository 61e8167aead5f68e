"""The drift job: follow the restart that is under way, find out whether the pod is stale, and evict or hold it."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from podmend.decide import breaker, budget, causes, gates, progress, remedies
from podmend.decide import restart as restarts
from podmend.decide.compare import Comparison, Judgement
from podmend.decide.gates import Candidate
from podmend.decide.readiness import Health
from podmend.kinds.kind import Kind, Pods
from podmend.kinds.restartable import Restartable
from podmend.model.objects import Obj, format_time, name, parse_time
from podmend.model.observation import AskBudget, AskLease, BudgetView, Observation
from podmend.model.plan import BudgetChange, Event, Evict, FinishRestart, Hold, Patch, Step
from podmend.model.report import Action, Drift, DriftState, Reason
from podmend.model.stored import Claim, Failure, Phase, Restart
from podmend.model.text import joined, some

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
    pins: tuple[str, ...] = ()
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


def decide(kind: Restartable, seen: Observation, pods: Pods, health: Health) -> DriftPlan:
    if kind.pooled(seen.resource):
        return _pooled(kind, seen, pods.live)
    before = progress.latest(seen, pods)
    comparison = Comparison(kind, seen, pods.live) if pods.live else None
    if comparison and seen.verdict_is_behind and seen.policy.mode == "enforce" and comparison.was_edited:
        seen.expect(comparison.replacement, AskBudget(), AskLease())  # An eviction is likely, and will need them all.
    cause = causes.find(comparison, before) if comparison else None
    restart = restarts.advance(before, progress.signs(seen, pods, health, bool(cause and cause.current)), seen.policy)
    if released := progress.is_released(restart, seen, health):
        restart = restart.but(phase=Phase.RELEASED)

    if comparison and cause:
        plan = _with_pod(Candidate(comparison, pods, cause, restart), health)
    else:
        plan = _without_pod(kind, seen, pods, restart)
    if any(isinstance(step, Evict) for step in plan.steps):
        return replace(plan, restart=before)

    finish = progress.finish(seen, pods, before, restart)
    newly_failed = restart.phase is Phase.FAILED and before.failure is None
    deadlines = (plan.look_again, restarts.deadline(restart, seen.policy, bool(pods.leader)))
    return replace(
        plan,
        restart=restart,
        steps=(*plan.steps, finish) if finish else plan.steps,
        budget=(
            *progress.slot_change(before, restart, progress.has_lost_slot(seen, before)),
            *_queue(seen, plan.waits),
        ),
        failure=Event("Stuck", _failure(restart)[1], warning=True) if newly_failed else None,
        actions=(_release(kind, seen),) if released else plan.actions,
        look_again=min(filter(None, deadlines), default=None),
    )


def unreadable(kind: Kind, seen: Observation, message: str) -> DriftPlan:
    """It stops waiting for the budget. A restart of it can't be verified, and so keeps its slot until `release`."""
    plan = DriftPlan(Drift(state="Stuck", reason=Reason.MALFORMED), message, Restart.of(seen.resource))
    if seen.releasing and restarts.holds_slot(plan.restart):
        released = plan.restart.but(phase=Phase.RELEASED)
        return replace(plan, restart=released, budget=(BudgetChange.FREE,), actions=(_release(kind, seen),))
    return replace(plan, budget=_queue(seen, waits=False))


def _release(kind: Kind, seen: Observation) -> Action:
    return Action(verb="release", target=f"{kind.type.kind}/{seen.ref.name}")


def _pooled(kind: Restartable, seen: Observation, pod: Obj | None) -> DriftPlan:
    """The pod is stamped all the same, so that it is judged exactly once it is claimed."""
    text = "a warm pool's member is the pool's to replace"
    if pod is None:
        return DriftPlan(Drift(state="UpToDate"), text)
    judgement = Comparison(kind, seen, pod).judge()
    held = Drift(state="Held", hash=judgement.revision, fields=judgement.difference.fields, reason=Reason.POOL)
    return DriftPlan(Drift(state="UpToDate") if judgement.current else held, text, stamp=judgement.record)


def _with_pod(candidate: Candidate, health: Health) -> DriftPlan:
    hold = None if candidate.cause.current else gates.hold(candidate)
    if hold is None and candidate.cause.remembered:
        # Admission may have changed since that comparison, so it isn't enough for an eviction.
        cause = causes.find(candidate.comparison, candidate.restart, afresh=True)
        return _with_pod(replace(candidate, cause=cause), health)
    cause = candidate.cause
    if cause.current:
        plan = _current(cause, candidate.restart, candidate.seen)
    elif hold:
        plan = _held(candidate, hold)
    else:
        drift = Drift(state="Drifted", hash=cause.revision, fields=cause.difference.fields)
        eviction = remedies.eviction(candidate, health.broken)
        return DriftPlan(drift, causes.describe(cause), steps=(eviction,), stamp=cause.record)
    return _with_repair(candidate.comparison, replace(plan, stamp=cause.record))


def _current(judgement: Judgement, restart: Restart, seen: Observation) -> DriftPlan:
    if restart.phase is Phase.FAILED:
        reason, text = _failure(restart)
        return DriftPlan(Drift(state="Stuck", hash=judgement.revision, fields=restart.fields, reason=reason), text)
    matches = joined("the pod matches the spec", judgement.note)
    if restart.phase is Phase.VERIFYING and restart.ready_since:
        text = f"it must stay ready until {format_time(restart.ready_since + seen.policy.min_ready)}"
        return DriftPlan(
            Drift(state="UpToDate", hash=judgement.revision, reason=Reason.VERIFYING), joined(matches, text)
        )
    return DriftPlan(Drift(state="UpToDate", hash=judgement.revision), matches)


def _failure(restart: Restart) -> tuple[Reason, str]:
    reason, text = _FAILURES[restart.failure or Failure.LATE]
    advice = "; correct or revert the spec, or run podmend release" * (reason is Reason.FAILED)
    return reason, f"{some(restart.fields)} changed: {text}{advice}"


def _held(candidate: Candidate, hold: Hold) -> DriftPlan:
    seen, cause = candidate.seen, candidate.cause
    drift = Drift(state=hold.state, hash=cause.revision, fields=cause.difference.fields, reason=hold.reason)
    plan = DriftPlan(drift, f"{causes.describe(cause)}: {hold.text}", look_again=hold.until)
    if hold.reason is Reason.BUDGET:
        return replace(plan, remark=budget.holders(seen.budget().lists, seen.ref.namespace, name_all=seen.planning))
    if hold.reason is Reason.BREAKER and seen.releasing:
        forgiven = FinishRestart(breaker.forgiven(candidate.past, cause.revision), free_slot=False)
        return replace(plan, steps=(forgiven,), actions=(_release(candidate.comparison.kind, seen),))
    return plan


def _with_repair(comparison: Comparison, plan: DriftPlan) -> DriftPlan:
    seen = comparison.seen
    patch, note = comparison.kind.repair(seen, comparison.pod)
    if patch and (seen.faults or seen.policy.mode != "enforce" or seen.budget().paused):
        note = joined(note, f"{patch.action.target} matches no pod, and the policy or a pause holds its repair")
        patch = None
    return replace(plan, message=joined(plan.message, note), steps=(*plan.steps, patch) if patch else plan.steps)


def _without_pod(kind: Restartable, seen: Observation, pods: Pods, restart: Restart) -> DriftPlan:
    ours = restart.phase is not Phase.ENDED and not restart.replacement
    pins = kind.pins(seen, restart.name) if ours else ()

    def plan(state: DriftState, text: str, reason: Reason | None = None) -> DriftPlan:
        if not ours:
            return DriftPlan(Drift(state=state, reason=reason), text)
        drift = Drift(state=state, hash=restart.revision, fields=restart.fields, reason=reason)
        return DriftPlan(drift, f"{some(restart.fields)} changed: {text}", pins=pins)

    if pods.leader and _overdue(pods.leader, seen, restart if ours else None):
        return plan("Stuck", _OLD_POD_STAYS, Reason.TERMINATING)
    if pods.inactive:
        return plan("UpToDate", "")
    if pods.leader:
        return plan("Restarting", "the pod is being replaced" if ours else "the pod is terminating")
    if any(name(pod) == kind.pod_name(seen.resource) for pod in seen.pods):
        return plan("Unknown", "a pod has the name, but this resource doesn't own it", Reason.FOREIGN)
    if fault := kind.template(seen.resource).fault:
        return plan("Stuck", f"the operator can't build a pod: {fault}", Reason.UNBUILDABLE)
    if restart.phase in (Phase.FAILED, Phase.RELEASED):
        reason, text = _FAILURES[Failure.NO_POD]
        return plan("Stuck", text, reason)
    return plan("Restarting", "the pod is being replaced") if ours else plan("UpToDate", "")


def _overdue(pod: Obj, seen: Observation, eviction: Restart | None) -> bool:
    if eviction:
        return eviction.failure is Failure.OLD_POD_STAYS
    due = parse_time(pod["metadata"]["deletionTimestamp"]) or seen.now
    return seen.now > due + min(_OVERDUE, seen.policy.ready_timeout)


def _queue(seen: Observation, waits: bool) -> tuple[BudgetChange, ...]:
    """Joins or leaves the budget's waiters."""
    if waits:
        lists = seen.budget().lists
        return (BudgetChange.JOIN,) * (budget.join(lists, Claim(ref=str(seen.ref), uid=seen.uid)) != lists)
    may_be_listed = seen.in_budget or (seen.state.restart == "waiting" and seen.policy.mode != "off")
    view = seen.try_asking(AskBudget()) if may_be_listed else None
    return (BudgetChange.LEAVE,) * (isinstance(view, BudgetView) and view.lists.waits(seen.uid))
