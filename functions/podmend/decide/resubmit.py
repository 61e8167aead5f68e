"""The restart of a kind whose own operator follows its edits: podmend stops it, and lets it start again.

It is stale on request, or when an input has changed since its driver started. The driver carries the baseline. It
passes a pod's gates as far as they apply, holds a slot, and is verified by the same state machine.
"""

from dataclasses import replace
from datetime import timedelta

from podmend.decide.gates import breaker, order, submissions
from podmend.decide.gates.submissions import StaleSubmission
from podmend.decide.progress import outcome, remedies, tracking
from podmend.decide.progress.outcome import DriftPlan
from podmend.decide.progress.restart import Signs
from podmend.decide.readiness import Health
from podmend.decide.staleness import baseline, causes, change, inputs
from podmend.decide.staleness.causes import Staleness
from podmend.decide.staleness.compare import Judgement
from podmend.kinds.kind import Extras, Kind, Memory, Pods
from podmend.model import endings
from podmend.model.objects import uid
from podmend.model.observation import Observation
from podmend.model.plan import Hold, Patch, annotate
from podmend.model.policy import RESTART
from podmend.model.reasons import DriftState, Reason
from podmend.model.record import Phase, Record, Remedy, Restart
from podmend.model.reference import POD
from podmend.model.report import Drift
from podmend.model.stored import DRIFT, Since
from podmend.model.text import joined
from podmend.podspec.leaves import SCHEME, digest

_WRITTEN_LATER = "it was written after the driver started, or just then, and podmend has no record of what that read"
_TO_SEE_THE_STOP = timedelta(minutes=1)
"""If the old driver runs on unsuspended after this, someone undid the stop before the operator saw it."""


def decide(
    kind: Kind, observed: Observation, memory: Memory, pods: Pods, health: Health, extras: Extras
) -> tuple[DriftPlan, Extras]:
    """The extras come back with what the kind must store before it is stopped."""

    def look(record: Record) -> StaleSubmission | None:
        if not pods.live or pods.inactive or extras.stopped:
            return None
        why = _staleness(kind, observed, pods, record.latest, spec_is_current=extras.drift is None)
        return StaleSubmission(observed, pods, why, record, kind, lambda: kind.resubmission(observed, memory, pods))

    if not kind.restarts_on_request:
        return _only_told(look(Record())), extras
    tracked = tracking.read(observed, pods, lambda each: extras.stopped or not pods.live or uid(pods.live) != each.pod)
    stale = look(tracked.record)
    before = tracked.record.latest
    if stale and change.has_strayed(before, stale.why, observed.uid):  # As when the operator retries after a revert.
        before = before.but(strayed=True)
    signs = _signs(kind, observed, pods, health, extras, before)
    is_queued = extras.queued and before.phase is Phase.REPLACING and _may_queue(before, observed)
    restart = before if is_queued else tracking.advance(before, observed, health, signs)
    if extras.stopped and restart.inputs and restart.phase is Phase.REPLACING:
        restart = restart.but(inputs=inputs.read(kind, observed).present)  # The next driver will start with these.
    record = tracked.record.with_latest(restart)
    stale = stale and replace(stale, record=record)

    plan, hold = DriftPlan(extras.drift, extras.drift_message), None
    # An edit that the operator has yet to answer brings a new submission anyway.
    is_due = stale and stale.why.causes and (stale.why.requested or not (memory.aside and extras.drift))
    if extras.drift and extras.drift.reason is Reason.REQUEUES_SPENT:
        pass
    elif restart.phase is Phase.REPLACING:
        plan = outcome.under_way(restart, "Restarting", "it is being submitted again")
    elif restart.phase is Phase.FAILED and observed.state.warned != restart.number and not restart.replacement:
        plan = replace(outcome.current(restart, observed, None), to_remove=(RESTART,))  # One request is one try.
    elif stale and is_due:
        holds = submissions.holds(stale)
        if holds:
            plan, hold = outcome.held(stale, *holds), holds[0]
            plan = replace(plan, message=joined(plan.message, extras.drift_message))
        elif stale.remedy.stored_first and not observed.planning:
            plan = replace(_starting(stale, health), steps=())
            extras = replace(extras, state={**extras.state, **stale.remedy.stored_first}, continues=True)
        else:
            plan = _starting(stale, health)
            # One stop is enough. A requeue that is due too would add its backoff, and spend one of `max-requeues`.
            extras = replace(extras, steps=tuple(step for step in extras.steps if step.action.verb != "suspend"))
    elif restart.phase is Phase.FAILED or (restart.phase is Phase.VERIFYING and stale and not extras.drift):
        plan = outcome.current(restart, observed, None)
    if stale:
        plan = replace(_with_reservations(plan, stale), stamp=_on_driver(stale, hold))
    if stale and hold and hold.reason is Reason.BREAKER and observed.purpose.releases:
        record = breaker.forgiven(record, stale.why.revision)
    return outcome.concluded(plan, kind, observed, pods, tracked, record, signs), extras


def _staleness(kind: Kind, observed: Observation, pods: Pods, restart: Restart, *, spec_is_current: bool) -> Staleness:
    assert pods.live
    now = inputs.read(kind, observed)
    started_with = baseline.of(observed, pods.live, restart, now, spec_is_current)
    found = Staleness(
        uid(pods.live),
        Judgement(f"{SCHEME}:{digest('submission', observed.uid)}"),  # The operator sees to the spec.
        now,
        now.changes(started_with.digests),
        requested=kind.restarts_on_request and causes.is_requested(observed, pods),
        baseline=started_with,
    )
    unsure = [inputs.label(key) for key in started_with.unsure if key in now.found]
    if found.causes or not unsure:
        return found
    return replace(found, changes=dict.fromkeys(unsure, (found.pod, "")), suspicion=_WRITTEN_LATER)


def _only_told(stale: StaleSubmission | None) -> DriftPlan:
    """For a kind that podmend can't stop. With no revision, nothing offers to approve it."""
    if stale is None:
        return DriftPlan(None, "")
    why, plan = stale.why, DriftPlan(None, "")
    if why.causes:
        text = "podmend can't submit an application of this operator again"
        state: DriftState = "Drifted" if why.certain else "Unknown"
        drift = Drift(state=state, fields=why.fields, causes=why.causes, reason=Reason.UNSUPPORTED, holds=(text,))
        plan = DriftPlan(drift, f"{why}: {text}", stale_pod=why.pod)
    return replace(_with_reservations(plan, stale), stamp=_on_driver(stale, None))


def _starting(stale: StaleSubmission, health: Health) -> DriftPlan:
    assert isinstance(stale.remedy.stop, Patch)
    step = remedies.start(stale, Remedy.RESUBMIT, stale.remedy.stop, health.broken)
    # A driver has no stamp, from which `start` would take both of the revisions that a revert goes back to.
    back = stale.why.reverted(stale.why.spec.revision)
    return outcome.starting(stale, replace(step, restart=step.restart.but(before=(*step.restart.before, back, back))))


def _may_queue(restart: Restart, observed: Observation) -> bool:
    return observed.now < restart.at + observed.policy.ready_timeout and not observed.purpose.releases


def _signs(kind: Kind, observed: Observation, pods: Pods, health: Health, extras: Extras, restart: Restart) -> Signs:
    """The operator soon removes a driver that has ended, so the application's status must stand in for that pod."""
    signs = tracking.signs(observed, pods, health, current=True)
    if signs.pod == restart.removes:  # Its operator takes the old driver away, and may fail to.
        is_undone = not extras.stopped and observed.now >= restart.at + _TO_SEE_THE_STOP
        over = is_undone or (bool(pods.inactive) and not pods.failed)
        signs = Signs(observed.now, old_pod_stays=bool(pods.leader), over=over)
    is_watched = bool(restart.replacement) and restart.phase in (Phase.VERIFYING, Phase.DONE, Phase.FAILED)
    must_keep_running = is_watched and restart.phase is not Phase.DONE and not kind.is_batch_job(observed.resource)
    if pods.succeeded and must_keep_running:
        return Signs(observed.now, restart.replacement, finished_after=timedelta(0))
    over = signs.over or signs.finished_after is not None  # A job may well finish at once.
    signs = replace(signs, over=over and not extras.stopped, finished_after=None)
    if not is_watched or signs.over or signs.pod == restart.replacement:
        return signs
    if pods.failing and not signs.pod:
        ended = next((pod for pod in observed.pods if uid(pod) == restart.replacement), None)
        if ended and endings.is_disrupted(ended):
            return Signs(observed.now, restart.replacement, disrupted=True)
        is_news = restart.phase is not Phase.FAILED or restart.ready_since is not None
        return Signs(observed.now, restart.replacement, crashes=restart.crashes + int(is_news))
    return replace(signs, is_retry=bool(signs.pod) and pods.retry)


def _with_reservations(plan: DriftPlan, stale: StaleSubmission) -> DriftPlan:
    """What wasn't checked. Whoever runs `status` may have other rights than podmend, whose verdict then counts."""
    observed, why = stale.observed, stale.why
    unchecked, stored = why.inputs.unchecked, Since.of(observed.resource)
    blind = observed.trusted and (unchecked or Reason.MODE in observed.trusted)
    hold = order.stored_hold(stale) if blind and not why.causes else None
    if hold:
        return DriftPlan(Drift(state=hold.state, reason=hold.reason), observed.state.drift, stale_pod=why.pod)
    was_unchecked = stored.reason == Reason.UNCHECKED and observed.stored(DRIFT) == "Unknown"
    if was_unchecked and observed.trusted and not observed.policy.is_off:
        unchecked = unchecked or stored.hold
    drift = plan.drift
    if unchecked and (drift is None or (drift.state == "UpToDate" and drift.reason is None)):
        drift = Drift(state="Unknown", reason=Reason.UNCHECKED, holds=(unchecked,))
    return replace(
        plan, drift=drift, message=joined(plan.message, baseline.caution(why.baseline, why.inputs), unchecked)
    )


def _on_driver(stale: StaleSubmission, hold: Hold | None) -> Patch | None:
    """No write of a pod gets in the operator's way."""
    notes = stale.notes_for_pod(hold)
    return Patch.of(POD, stale.pod, annotate(notes)) if notes else None
