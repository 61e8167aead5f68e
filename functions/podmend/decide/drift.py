"""The drift job: follow the restart that is under way, find out whether the pod is stale, and mend or hold it."""

from dataclasses import replace
from datetime import timedelta

from podmend.decide import following
from podmend.decide.gates import breaker, order
from podmend.decide.gates.candidate import StalePod
from podmend.decide.progress import outcome, remedies, tracking
from podmend.decide.progress import restart as restarts
from podmend.decide.progress.outcome import DriftPlan
from podmend.decide.progress.restart import Signs
from podmend.decide.readiness import Health
from podmend.decide.staleness import causes, change, inputs, reservations, stamps
from podmend.decide.staleness.compare import Comparison
from podmend.kinds.kind import Kind, Pods
from podmend.kinds.restartable import Restartable
from podmend.model.leases import AskBudget, AskLease
from podmend.model.objects import Obj, annotations, name, parse_time, uid
from podmend.model.observation import Observation
from podmend.model.plan import Hold, Patch, annotate
from podmend.model.reasons import DriftState, Reason
from podmend.model.record import Failure, Phase, Record, Remedy, Restart
from podmend.model.reference import POD
from podmend.model.report import Drift
from podmend.model.stored import Agreed
from podmend.model.text import joined
from podmend.podspec import sizes

_OVERDUE = timedelta(minutes=1)


def decide(kind: Restartable, observed: Observation, pods: Pods, health: Health) -> DriftPlan:
    if kind.pooled(observed.resource):
        return _pooled(kind, observed, pods)
    template = kind.following(observed)
    if not pods.live:
        tracked, signs = tracking.read(observed, pods, lambda _: True), tracking.signs(observed, pods, health, False)
        restart = tracking.advance(tracked.record.latest, observed, health, signs)
        if restart.inputs and not restart.replacement and restart.phase is not Phase.ENDED:
            restart = restart.but(inputs=inputs.read(kind, observed).present)  # The next pod will start with these.
        plan = _without_pod(kind, observed, pods, restart)
        record = tracked.record.with_latest(restart)
        none_comes = pods.inactive or health.broken or restart.phase in (Phase.FAILED, Phase.RELEASED)
        follows = template.spec is not None and bool(none_comes) and not pods.leader
        if follows:
            plan = following.plan_for(following.spec_alone(kind, observed, pods, record, template))
        plan = following.noted(plan, template, outdated=template.spec is not None and not follows)
        return outcome.concluded(plan, kind, observed, pods, tracked, record, signs)

    comparison = Comparison(kind, observed, pods.live)
    if observed.verdict_is_behind and observed.policy.mode == "enforce" and comparison.was_edited:
        # An eviction is likely, and will need them all.
        observed.expect(comparison.replacement, AskBudget(), AskLease())
    tracked = tracking.read(
        observed,
        pods,
        lambda restart: _has_begun(restart, comparison),
        lambda restart: following.is_half_done(restart, comparison),
    )
    before = tracked.record.latest
    why = causes.find(comparison, pods, before)
    signs = tracking.signs(observed, pods, health, current=why.spec.current)
    if restarts.is_resizing(before, why.pod):
        signs = replace(signs, size=sizes.standing(comparison.whole_pod))
    if change.has_strayed(before, why, observed.uid, comparison):
        before = before.but(strayed=True)
    restart = before if before.phase is Phase.STARTING else tracking.advance(before, observed, health, signs)
    if restart.phase is Phase.STARTING:
        why = replace(why, origins=restart.causes, source=template.source)
    elif restart.phase is Phase.WAITING:
        why = replace(why, unresized=restart.fields)
    elif why.spec.current and _outdates_the_stamp(restart, comparison):
        why = replace(why, unresized=restart.fields, spec=replace(why.spec, record=None))
    observed = reservations.with_approval(kind, observed, why)
    record = tracked.record.with_latest(restart)
    own = StalePod(observed, pods, why, record, comparison)
    stale = following.candidate(own, template)
    if isinstance(stale, StalePod):
        plan = _with_pod(stale, health)
    else:
        plan = replace(following.plan_for(stale), stamp=_on_pod(own, None))
    plan = following.noted(plan, template, outdated=template.spec is not None and stale is own)
    if observed.purpose.releases and plan.drift and plan.drift.reason is Reason.BREAKER:
        record = breaker.forgiven(record, stale.why.revision)
    elif observed.purpose.releases and plan.drift and plan.drift.reason is Reason.FAILED:
        record = record.with_latest(restart.but(forgiven=True))  # Five pods in a row have failed.
    return outcome.concluded(plan, kind, observed, pods, tracked, record, signs)


def _has_begun(restart: Restart, comparison: Comparison) -> bool:
    if restart.pod != uid(comparison.pod):
        return True
    return restart.remedy is Remedy.RESIZE and restart.sizes != remedies.sizes_of(comparison.whole_pod)


def _outdates_the_stamp(restart: Restart, comparison: Comparison) -> bool:
    """Whether the pod was resized and the spec then went back, with no stamp between that tells of the new size."""
    if restart.remedy is not Remedy.RESIZE or restart.pod != uid(comparison.pod):
        return False
    stamp = stamps.stamp_of(comparison.pod, comparison.observed.resource)
    is_older = stamp is not None and stamp.generation < restart.generation
    return is_older and restart.revision != comparison.hash


def unreadable(kind: Kind, observed: Observation, message: str) -> DriftPlan:
    """It stops waiting for the budget. A restart of it can't be verified, and so keeps its slot until `release`."""
    plan, pods = DriftPlan(Drift(state="Stuck", reason=Reason.MALFORMED), message), Pods("pod", None, "")
    if not observed.work.restarts:
        return plan
    tracked = tracking.read(observed, pods, lambda _: True)
    restart = tracked.record.latest
    if observed.purpose.releases and restarts.holds_slot(restart):
        restart = restarts.released(restart)
    return outcome.concluded(
        plan, kind, observed, pods, tracked, tracked.record.with_latest(restart), Signs(observed.now)
    )


def _pooled(kind: Restartable, observed: Observation, pods: Pods) -> DriftPlan:
    """The pod is stamped all the same, so that it is judged exactly once it is claimed."""
    text = kind.pooled(observed.resource)
    if pods.live is None:
        return DriftPlan(Drift(state="UpToDate"), text)
    comparison = Comparison(kind, observed, pods.live)
    why = replace(causes.find(comparison, pods, Restart()), requested=False, failed=False)
    held = Drift(state="Held", hash=why.revision, fields=why.fields, reason=Reason.POOL)
    stamp = _on_pod(StalePod(observed, pods, why, Record(), comparison), None)
    template = kind.following(observed)
    if template.spec:
        return replace(following.behind_in_pool(kind, observed, pods, template), stamp=stamp)
    agreed = template.agreed.dump() if template.agreed else None
    if agreed and annotations(pods.live).get(Agreed.key) != agreed:
        stamp = Patch.of(POD, pods.live, annotate({**(annotations(stamp.body) if stamp else {}), Agreed.key: agreed}))
    plan = DriftPlan(held if why.causes else Drift(state="UpToDate"), text, stamp=stamp)
    return following.noted(plan, template, outdated=False)


def _with_pod(stale: StalePod, health: Health) -> DriftPlan:
    observed, why = stale.observed, stale.why
    holds = order.holds(stale) if why.causes else []
    hold = holds[0] if holds else None
    if hold is None and why.spec.remembered:
        # Admission may have changed since that comparison, so it isn't enough for an eviction.
        afresh = causes.find(stale.comparison, stale.pods, stale.restart, afresh=True)
        afresh = replace(afresh, unresized=why.unresized, origins=why.origins, source=why.source)
        if stale.following.spec:  # A stamp must never tell of a spec that the resource doesn't have.
            afresh = replace(afresh, spec=replace(afresh.spec, record=None), baseline=why.baseline)
        return _with_pod(replace(stale, why=afresh), health)
    # `status` may lack a right that the function has, and then goes by the function's verdict.
    blind = observed.trusted and (why.inputs.unchecked or Reason.MODE in observed.trusted)
    if not why.causes and blind and (stored := order.stored_hold(stale)):
        return DriftPlan(Drift(state=stored.state, reason=stored.reason), observed.state.drift, stale_pod=why.pod)
    if not why.causes:
        plan = outcome.current(stale.restart, observed, why.revision, why.spec.note)
    elif hold:
        plan = _with_foreseen_remedy(outcome.held(stale, *holds), stale)
    else:
        plan = outcome.starting(stale, *remedies.least(stale, health.broken))
    assert plan.drift
    whole = reservations.amend(stale, plan.drift, plan.message)
    steps = (*plan.steps, *whole.steps)
    return replace(plan, drift=whole.drift, message=whole.message, steps=steps, stamp=_on_pod(stale, hold))


def _with_foreseen_remedy(held: DriftPlan, stale: StalePod) -> DriftPlan:
    """For a plan, where the policy asks for a resize: what would follow once nothing holds the pod."""
    observed = stale.observed
    if not observed.planning or observed.trusted or observed.policy.is_off:
        return held
    patch, why_not = remedies.resize(stale)
    if patch and held.drift:
        remark = joined(held.remark, "it would be resized in place")
        return replace(held, drift=held.drift.but(would_resize=True), remark=remark)
    return replace(held, remark=joined(held.remark, f"it would be evicted, since {why_not}" if why_not else ""))


def _on_pod(stale: StalePod, hold: Hold | None) -> Patch | None:
    """Its stamp and the other notes, in one write."""
    pod, notes, stamp = stale.pod, stale.notes_for_pod(hold), stale.why.spec.record
    return Patch.of(POD, pod, annotate({**(annotations(stamp.body) if stamp else {}), **notes})) if notes else stamp


def _without_pod(kind: Restartable, observed: Observation, pods: Pods, restart: Restart) -> DriftPlan:
    ours = restart.phase is not Phase.ENDED and not restart.replacement
    pins = kind.pins(observed, restart.name) if ours else ()

    def plan(state: DriftState, text: str, reason: Reason | None = None) -> DriftPlan:
        if not ours:
            return DriftPlan(Drift(state=state, reason=reason), text)
        return replace(outcome.under_way(restart, state, text, reason), to_remove=pins)

    if pods.leader and _overdue(pods.leader, observed, restart if ours else None):
        return plan("Stuck", outcome.OLD_POD_STAYS, Reason.TERMINATING)
    if pods.inactive:
        return plan("UpToDate", "")
    if pods.leader:
        return plan("Restarting", "the pod is being replaced" if ours else "the pod is terminating")
    if any(name(pod) == kind.pod_name(observed.resource) for pod in observed.pods):
        return plan("Unknown", "a pod has the name, but this resource doesn't own it", Reason.FOREIGN)
    if fault := kind.desired(observed.resource).fault:
        return plan("Stuck", f"the operator can't build a pod: {fault}", Reason.UNBUILDABLE)
    if restart.phase in (Phase.FAILED, Phase.RELEASED):
        return plan("Stuck", outcome.NO_POD, Reason.NO_REPLACEMENT)
    return plan("Restarting", "the pod is being replaced") if ours else plan("UpToDate", "")


def _overdue(pod: Obj, observed: Observation, eviction: Restart | None) -> bool:
    if eviction:
        return eviction.failure is Failure.OLD_POD_STAYS
    due = parse_time(pod["metadata"]["deletionTimestamp"]) or observed.now
    return observed.now > due + min(_OVERDUE, observed.policy.ready_timeout)
