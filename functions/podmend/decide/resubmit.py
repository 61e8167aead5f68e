"""The restart of a kind whose own operator follows its edits. On request podmend stops it, and lets it start again.

It passes the same gates as far as they apply, holds a slot, and is verified by the same state machine.
"""

from dataclasses import replace

from podmend.decide import drift
from podmend.decide.drift import DriftPlan
from podmend.decide.gates import order
from podmend.decide.gates.candidate import Candidate
from podmend.decide.progress import remedies, tracking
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
from podmend.model.stored import Phase, Remedy, Restart


def decide(kind: Kind, observed: Observation, pods: Pods, health: Health, extras: Extras) -> DriftPlan:
    plan = DriftPlan(extras.drift, extras.drift_message)
    if not (observed.policy.restart or observed.stored(Restart.key) or observed.in_budget or observed.state.restart):
        return plan
    stopped, before = extras.reason is Reason.REQUEUED, tracking.latest(observed, pods)
    signs = tracking.signs(observed, pods, health, current=True)
    if signs.pod == before.removes:  # Its operator takes the old driver away, and may fail to.
        signs = Signs(observed.now, old_pod_stays=bool(pods.leader), over=signs.over)
    restart = tracking.advance(before, observed, health, replace(signs, over=signs.over and not stopped))
    if restart.phase is Phase.REPLACING:
        plan = drift.under_way(restart, "Restarting", "it is being submitted again")
    elif before.phase is Phase.REPLACING and restart.phase is Phase.FAILED:
        plan = replace(drift.current(restart, observed, None), to_remove=(RESTART,))  # One request is one try.
    elif extras.resubmission and pods.live and not stopped and causes.is_requested(observed, pods):
        stale = Candidate(observed, pods, Staleness(uid(pods.live), Judgement(""), requested=True), restart)
        remedy = extras.resubmission
        if isinstance(remedy, Hold):
            plan = drift.held(stale, remedy)
        elif hold := order.first_hold(stale, order.FOR_SUBMISSIONS):
            plan = drift.held(stale, hold)
        else:
            plan = drift.starting(stale, remedies.start(stale, Remedy.RESUBMIT, remedy, health.broken))
    elif restart.phase is Phase.FAILED or (restart.phase is Phase.VERIFYING and restart.ready_since):
        plan = drift.current(restart, observed, None)
    return drift.with_progress(plan, kind, observed, pods, before, restart)
