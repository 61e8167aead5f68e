"""The restart of a kind whose own operator follows its edits. On request podmend stops it, and lets it start again.

It passes the same gates as far as they apply, holds a slot, and is verified by the same state machine.
"""

from dataclasses import replace

from podmend.decide.gates import order, submissions
from podmend.decide.gates.candidate import Candidate
from podmend.decide.progress import outcome, remedies, tracking
from podmend.decide.progress.outcome import DriftPlan
from podmend.decide.progress.restart import Signs
from podmend.decide.readiness import Health
from podmend.decide.staleness import causes
from podmend.decide.staleness.causes import Staleness
from podmend.decide.staleness.compare import Judgement
from podmend.kinds.kind import Extras, Kind, Pods
from podmend.model.objects import uid
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.policy import RESTART
from podmend.model.reasons import Reason
from podmend.model.record import Phase, Remedy


def decide(kind: Kind, observed: Observation, pods: Pods, health: Health, extras: Extras) -> DriftPlan:
    plan = DriftPlan(extras.drift, extras.drift_message)
    if not kind.restarts_on_request:
        return plan
    stopped = extras.reason is Reason.REQUEUED
    tracked = tracking.read(observed, pods, lambda each: stopped or not pods.live or uid(pods.live) != each.pod)
    before, signs = tracked.record.latest, tracking.signs(observed, pods, health, current=True)
    if signs.pod == before.removes:  # Its operator takes the old driver away, and may fail to.
        signs = Signs(observed.now, old_pod_stays=bool(pods.leader), over=bool(pods.inactive) and not pods.failed)
    over = signs.over or signs.finished_after is not None  # A job may well finish at once.
    signs = replace(signs, over=over and not stopped, finished_after=None)
    restart = tracking.advance(before, observed, health, signs)
    record = tracked.record.with_latest(restart)
    if restart.phase is Phase.REPLACING:
        plan = outcome.under_way(restart, "Restarting", "it is being submitted again")
    elif restart.phase is Phase.FAILED and observed.state.warned != restart.number and not restart.replacement:
        plan = replace(outcome.current(restart, observed, None), to_remove=(RESTART,))  # One request is one try.
    elif extras.resubmission and pods.live and not stopped and causes.is_requested(observed, pods):
        stale = Candidate(observed, pods, Staleness(uid(pods.live), Judgement(""), requested=True), record)
        remedy = extras.resubmission
        if isinstance(remedy, Hold):
            plan = outcome.held(stale, remedy)
        elif hold := order.first_hold(stale, submissions.GATES):
            plan = outcome.held(stale, hold)
        else:
            plan = outcome.starting(stale, remedies.start(stale, Remedy.RESUBMIT, remedy, health.broken))
    elif restart.phase is Phase.FAILED or (restart.phase is Phase.VERIFYING and restart.ready_since):
        plan = outcome.current(restart, observed, None)
    return outcome.concluded(plan, kind, observed, pods, tracked, record, signs)
