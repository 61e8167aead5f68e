"""What the drift job found, and how a restart that is under way or has failed shows in that."""

from dataclasses import dataclass, replace
from datetime import datetime

from podmend.decide.gates import permissions, turn
from podmend.decide.gates.candidate import Candidate
from podmend.decide.progress import restart as restarts
from podmend.decide.progress import tracking
from podmend.decide.progress.restart import Signs
from podmend.decide.progress.tracking import Tracked
from podmend.decide.staleness import causes
from podmend.kinds.kind import Kind, Pods
from podmend.model.objects import format_time
from podmend.model.observation import Observation
from podmend.model.plan import Account, Event, Hold, Patch, StartRestart, Step
from podmend.model.policy import RESTART
from podmend.model.reasons import DriftState, Reason
from podmend.model.record import Failure, Phase, Record, Remedy, Restart
from podmend.model.report import Action, Drift
from podmend.model.stored import DRIFT, Cause, Since, Stage
from podmend.model.text import joined, some

OLD_POD_STAYS = "the pod is terminating and overdue; check its node and finalizers"
NO_POD = "no replacement has appeared; check the operator's log"
_FAILURES = {
    Failure.CRASHED: (Reason.FAILED, "the replacement has crashed"),
    Failure.CANT_START: (Reason.FAILED, "the replacement's containers can't start"),
    Failure.FINISHED: (Reason.FAILED, "the replacement ended before it was verified"),
    Failure.LATE: (Reason.FAILED, "the replacement didn't become ready within ready-timeout"),
    Failure.NO_POD: (Reason.NO_REPLACEMENT, NO_POD),
    Failure.OLD_POD_STAYS: (Reason.TERMINATING, OLD_POD_STAYS),
}


@dataclass(frozen=True)
class DriftPlan:
    drift: Drift | None
    """None for a kind whose own operator follows its edits, while it does."""
    message: str
    steps: tuple[Step, ...] = ()
    stamp: Patch | None = None
    """All that is to be written on the pod."""
    stale_pod: str = ""
    waits_for: str | None = None
    """Set while it waits for its turn, as in `Account`."""
    to_remove: tuple[str, ...] = ()
    """Annotations to remove from the resource."""
    remark: str = ""
    """For the report only: it changes with each slot."""
    look_again: datetime | None = None

    # `concluded` adds the rest.
    restart: Restart | None = None
    """Its latest, if the record was read."""
    record: Record | None = None
    """Set if it must be written."""
    account: Account | None = None
    failure: Event | None = None
    actions: tuple[Action, ...] = ()
    """Those that need no step."""


def concluded(
    plan: DriftPlan, kind: Kind, observed: Observation, pods: Pods, tracked: Tracked, record: Record, signs: Signs
) -> DriftPlan:
    """The plan, with all that follows from the step from the tracked record to `record`."""
    if tracked.unreadable:
        return _by_the_stored_verdict(plan, observed)
    restart, drift = record.latest, plan.drift
    released = sum(each.forgiven for each in record.restarts) > sum(each.forgiven for each in tracked.record.restarts)
    failed = restart.phase is Phase.FAILED
    if drift and restart.change and not drift.change and restarts.stage(restart) not in (Stage.NONE, Stage.WATCHED):
        drift = drift.but(change=restart.change.id)
    spent = permissions.spent(observed, restart, drift.hash if drift and drift.pending else None)
    if observed.policy.restart and not causes.is_requested(observed, pods):
        spent.append(RESTART)
    # The verdict is stored last, so the Warning is raised even if the call that recorded the failure has died.
    is_news = failed and observed.state.warned != restart.number
    was_read = tracked.stored is not None
    deadline = restarts.deadline(restart, observed.policy, signs)
    return replace(
        plan,
        drift=drift.but(failed=True) if drift and failed else drift,
        steps=() if released else plan.steps,  # A restart that this allows is the next call's.
        to_remove=(*plan.to_remove, *spent),
        look_again=min(filter(None, (plan.look_again, deadline)), default=None),
        restart=restart if was_read else None,
        record=record if was_read and record != tracked.stored else None,
        account=tracking.account(observed, restart, plan.waits_for),
        failure=Event("Stuck", _failure(restart)[1], warning=True) if is_news else None,
        actions=(Action(verb="release", target=f"{kind.type.kind}/{observed.ref.name}"),) if released else (),
    )


def _by_the_stored_verdict(plan: DriftPlan, observed: Observation) -> DriftPlan:
    """For one who may not read the record. A restart that the stored verdict tells of must not look finished."""
    stage, stored = observed.state.stage, Since.of(observed.resource)
    if stage in (Stage.NONE, Stage.WATCHED):
        return plan
    failed = True if stage is Stage.FAILED else None
    if plan.drift and plan.stale_pod:
        return replace(plan, drift=plan.drift.but(failed=failed))
    reason = Reason(stored.reason) if stored.reason in set(Reason) else None
    state = observed.stored(DRIFT) if observed.stored(DRIFT) in ("Restarting", "Stuck") else "UpToDate"
    drift = Drift.model_validate({"state": state, "reason": Reason.VERIFYING if state == "UpToDate" else reason})
    return replace(plan, drift=drift.but(failed=failed, change=stored.change or None), message=observed.state.drift)


def _pending(stale: Candidate, state: DriftState, reason: Reason | None = None) -> Drift:
    why, change = stale.why, stale.change.id if stale.change else None
    return Drift(state=state, hash=why.revision, fields=why.fields, causes=why.causes, reason=reason, change=change)


def starting(stale: Candidate, step: StartRestart, note: str = "") -> DriftPlan:
    return DriftPlan(_pending(stale, "Drifted"), joined(str(stale.why), note), steps=(step,), stale_pod=stale.why.pod)


def held(stale: Candidate, hold: Hold, *others: Hold) -> DriftPlan:
    text = joined(hold.text, *(f"also, {each.text}" for each in others))
    drift = _pending(stale, hold.state, hold.reason)
    return DriftPlan(
        drift.but(
            holds=tuple(joined(each.text) for each in (hold, *others)),
            other_reasons=tuple(each.reason for each in others) or None,
        ),
        f"{stale.why}: {text}",
        stale_pod=stale.why.pod,
        waits_for=stale.waits_for if hold.reason in turn.WAITS else None,
        remark=turn.in_the_way(stale, hold.reason),
        look_again=hold.until,
    )


def current(restart: Restart, observed: Observation, revision: str | None, note: str = "") -> DriftPlan:
    """For a pod that isn't stale, though the restart that brought it may not be over."""
    if restart.phase is Phase.FAILED:
        reason, text = _failure(restart)
        return DriftPlan(_of(restart, "Stuck", reason).but(hash=revision), text)
    if restart.phase is Phase.REPLACING and restart.remedy is Remedy.RESIZE:
        return under_way(restart, "Restarting", "the pod is being resized in place")
    matches = joined("the pod matches the spec", note)
    if restart.phase is Phase.VERIFYING and restart.ready_since:
        until = format_time(restart.ready_since + restarts.time_to_verify(restart, observed.policy))
        min_ready_ends = restart.ready_since + restarts.min_ready(restart, observed.policy)
        reason = Reason.VERIFYING if observed.now < min_ready_ends else Reason.RECOVERING
        drift = Drift(state="UpToDate", hash=revision, reason=reason)
        return DriftPlan(drift, joined(matches, f"it must stay ready until {until}"))
    if restart.phase is Phase.VERIFYING and not restart.waiting_since and restarts.holds_slot(restart):
        waits = f"its restart has held a slot since {format_time(restart.at)}, and has no deadline while it is queued"
        matches = joined(matches, waits)
    return DriftPlan(Drift(state="UpToDate", hash=revision), matches)


def _of(restart: Restart, state: DriftState, reason: Reason | None) -> Drift:
    return Drift(state=state, hash=restart.revision, fields=restart.fields, causes=restart.causes, reason=reason)


def under_way(restart: Restart, state: DriftState, text: str, reason: Reason | None = None) -> DriftPlan:
    return DriftPlan(_of(restart, state, reason), _after_its_cause(restart, text))


def _after_its_cause(restart: Restart, text: str) -> str:
    return ": ".join(filter(None, (causes.describe(restart.causes, restart.fields), text)))


def _failure(restart: Restart) -> tuple[Reason, str]:
    reason, text = _FAILURES[restart.failure or Failure.LATE]
    advice = f"{_way_back(restart)}, or run podmend release" if reason is Reason.FAILED else ""
    kept = f"it keeps the change {restart.mends.id}, which had failed here before" if restart.mends else ""
    return reason, joined(_after_its_cause(restart, text), kept, advice)


def _way_back(restart: Restart) -> str:
    objects = [each.replace("/", " ") for each in restart.fields if each.startswith(("ConfigMap/", "Secret/"))]
    ways = {
        Cause.SPEC: "correct or revert the spec",
        Cause.TEMPLATE: "correct or revert the template",
        Cause.CONFIG: f"restore the {some(objects) or 'ConfigMap or Secret'}",
        Cause.RESTART_ON: "revert what restart-on stands for",
    }
    return " and ".join(way for cause, way in ways.items() if cause in restart.causes) or "look at the pod's log"
