"""Stops a timed-out application and later lets it start again. Each step follows from stored state alone."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from podmend.kinds.kind import Pods, Resubmission
from podmend.kinds.spark import facts, status
from podmend.model.earlier_formats import markers, stop_of
from podmend.model.objects import Obj, annotations, dig, exit_of, finished, format_time, labels, managers, owned_by, uid
from podmend.model.observation import Observation
from podmend.model.plan import Event, Hold, Patch, annotate
from podmend.model.questions import AskList, AskPatched
from podmend.model.reasons import Reason
from podmend.model.reference import ResourceType
from podmend.model.stored import DRIFT, MANAGER, OBSERVED_GENERATION, READINESS, State, Stop
from podmend.podspec.leaves import digest

WORKLOAD = ResourceType("kueue.x-k8s.io", ("v1beta2", "v1beta1"), "Workload", "workloads", custom=True)
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_KUEUE_WRITES = {"nodeSelector", "tolerations", "labels", "annotations", "template", "instances"}
"""What Kueue changes under `driver` and `executor` as it admits and evicts an application."""
_LONGEST_CAUSE = 500
_NEW_INCIDENT = timedelta(days=1)
"""A timeout that begins this long after the last requeue starts the count afresh."""


@dataclass(frozen=True)
class RequeueOutcome:
    message: str = ""
    step: Patch | None = None
    kueue: bool = False
    """Sets `State.kueue`, which is never cleared: a verdict could do that just before the Workload is stopped."""
    stopped: bool = False
    stopped_until: datetime | None = None
    spent: str = ""
    """Why it stays stopped, once `max-requeues` is spent."""
    continues: bool = False


def backoff(count: int) -> timedelta:
    return timedelta(seconds=min(60 * 2 ** min(count - 1, 6), 3600))


def stopped_by_podmend(holder: Obj) -> bool:
    """Someone who sets the field anew takes it from podmend. One who applies the same value only comes to share it."""
    field, stopped = ("active", False) if holder["kind"] == WORKLOAD.kind else ("suspend", True)
    owners = {entry.get("manager") for entry in managers(holder, "spec", field)}
    # `managedFields` outlast a wipe of the annotations, and the marker stands in where they were cleared.
    is_ours = MANAGER in owners if owners else bool(stop_of(holder).until)
    return dig(holder, "spec", field) is stopped and is_ours


def _was_stopped(holder: Obj) -> bool:
    return bool(stop_of(holder).until) or stopped_by_podmend(holder)


def _spec_digests(app: Obj, under_kueue: bool) -> list[str]:
    """The digest to store, then any other that a marker for the same spec may hold."""
    spec = status.submitted_spec(app)
    if not under_kueue:
        return [digest(spec, uid(app))]
    users = {key: value for key, value in spec.items() if key != "nodeSelector"}
    for role in ("driver", "executor"):
        users[role] = {key: value for key, value in spec.get(role, {}).items() if key not in _KUEUE_WRITES}
    return [digest(users, uid(app)), digest(spec, uid(app))]


def _notes(state: Stop, holder: Obj) -> dict[str, str | None]:
    return {Stop.key: state.dump(), **dict.fromkeys(markers(annotations(holder)))}


def _patch(holder: Obj, stop: bool, state: Stop, *events: Event) -> Patch:
    verb, changes = "suspend" if stop else "resume", _notes(state, holder)
    if holder["kind"] == WORKLOAD.kind:
        body: Obj = {"metadata": {"annotations": changes}, "spec": {"active": not stop}}
        return Patch.of(WORKLOAD, holder, body, *events, verb=verb, pausable=stop)
    # This edit is podmend's own, so the verdict doesn't fall behind by it.
    changes[OBSERVED_GENERATION] = str(holder["metadata"]["generation"] + 1)
    changes[State.key] = State.of(holder).but(since=None).dump()  # The next attempt gets a deadline of its own.
    body = {"metadata": {"annotations": changes}, "spec": {"suspend": True if stop else stop_of(holder).restore}}
    return Patch.of(status.APPLICATION, holder, body, *events, verb=verb, pausable=stop)


def resumption(holder: Obj) -> Patch:
    state = stop_of(holder)
    text = f"resumed after requeue {state.count}" if state.cause and not state.spent else "resumed"
    return _patch(holder, False, state.over(), Event("Resumed", text))


def _workload(observed: Observation) -> Obj | None:
    found = observed.ask(AskList(WORKLOAD, f"kueue.x-k8s.io/job-uid={observed.uid}"), [])
    owned = sorted((each for each in found if owned_by(each, observed.resource)), key=_was_stopped)
    return owned[-1] if owned else None


def decide(observed: Observation, pods: Pods, timeout: str) -> RequeueOutcome:
    """`timeout` says what it was waiting for, if a deadline has passed."""
    app, policy = observed.resource, observed.policy
    due = bool(timeout) and policy.on_timeout == "requeue" and not observed.faults
    # Replacing the application's annotations takes away the hint, and must not leave its Workload stopped.
    hinted = observed.state.kueue or (QUEUE_LABEL in labels(app) and State.read(app).uid != observed.uid)
    may_be_stopped = hinted and (pods.inactive or observed.stored(DRIFT))
    workload = _workload(observed) if due or may_be_stopped else None
    holder = app if _was_stopped(app) else workload or app
    if _was_stopped(holder):
        return _while_stopped(observed, holder)
    if not due:
        return RequeueOutcome()
    why = "the mode is off" if policy.is_off else observed.why_not_enforced(policy.requeue)
    obstacle = None if why else _obstacle(observed, pods, workload)
    if why or obstacle:
        return RequeueOutcome(f"not requeued: {obstacle.text if obstacle else why}")
    # The verdict goes first: it raises the one warning, and records where the next step must look.
    if not observed.planning and (observed.stored(READINESS) != "TimedOut" or (workload and not observed.state.kueue)):
        return RequeueOutcome(kueue=bool(workload), continues=True)
    state, specs = stop_of(holder), _spec_digests(app, under_kueue=bool(workload))
    is_new_incident = state.last and observed.now - state.last > _NEW_INCIDENT + policy.ready_timeout
    done = state.count if state.spec in specs and not is_new_incident else 0
    state = Stop(uid=uid(holder), spec=specs[0], restore=dig(holder, "spec", "suspend"), cause=timeout[:_LONGEST_CAUSE])
    if done >= policy.max_requeues:
        state = state.but(count=done, until=observed.now, spent=True)
        event = Event("Suspended", f"max-requeues is spent: {timeout}")
    else:
        until = observed.now + backoff(done + 1)
        state = state.but(count=done + 1, until=until, last=observed.now)
        event = Event("Requeued", f"requeue {done + 1} of {policy.max_requeues}: stopped until {format_time(until)}")
    return RequeueOutcome(step=_patch(holder, True, state, event), kueue=bool(workload))


def resubmission(observed: Observation, pods: Pods) -> Resubmission:
    """The same steps, with no backoff. It doesn't count as a requeue."""
    workload = _workload(observed)
    if obstacle := _obstacle(observed, pods, workload):
        return Resubmission(obstacle)
    holder = workload or observed.resource
    state = stop_of(holder).but(until=observed.now, restore=dig(holder, "spec", "suspend"), cause="", spent=False)
    has_hint = observed.state.kueue and observed.stored(DRIFT)
    return Resubmission(_patch(holder, True, state), {"kueue": True} if workload and not has_hint else {})


def _obstacle(observed: Observation, pods: Pods, workload: Obj | None) -> Hold | None:
    if workload is None and QUEUE_LABEL in labels(observed.resource):
        return Hold(Reason.INACTIVE, "Kueue manages it, but it has no Workload")
    running = status.state(observed.resource) in ("SUBMITTED", "RUNNING", "UNKNOWN")
    if not running or (pods.leader and (finished(pods.leader) or exit_of(pods.leader, pods.main))):
        return Hold(Reason.INACTIVE, "the driver isn't running")  # Suspending now would run finished work again.
    if workload:
        is_inactive = dig(workload, "spec", "active") is False
        return Hold(Reason.INACTIVE, "its Workload is inactive already") if is_inactive else None
    # A CRD without the field drops it in silence.
    assumed = {"spec": {"suspend": True}}
    if observed.trusted or status.suspended(observed.ask(AskPatched("suspend", True, lasting=True), assumed)):
        return None
    return Hold(Reason.UNSUPPORTED, "the CRD has no spec.suspend, which needs operator v2.4.0")


def _while_stopped(observed: Observation, holder: Obj) -> RequeueOutcome:
    state, kueue = stop_of(holder), holder is not observed.resource

    def marking(new: Stop) -> Patch:
        return Patch.of(WORKLOAD if kueue else status.APPLICATION, holder, annotate(_notes(new, holder)))

    if not stopped_by_podmend(holder):
        return RequeueOutcome(step=marking(state.over()), kueue=kueue)
    now = status.state(observed.resource)
    # A job that ended just as it was stopped never becomes SUSPENDED, and doesn't run again.
    has_ended = status.has_ended(observed.resource)
    at_rest = has_ended or (now == "SUSPENDED" and not facts.with_role(observed.pods, "driver"))
    if state.spent and not has_ended and state.spec in _spec_digests(observed.resource, under_kueue=kueue):
        spent = f"{state.cause}; max-requeues is spent, so it stays suspended until an edit or podmend release"
        if not observed.purpose.releases:
            return RequeueOutcome(kueue=kueue, stopped=True, spent=spent)
        freeing = resumption(holder) if at_rest else marking(state.but(spent=False, count=0, cause=""))
        return RequeueOutcome(step=replace(freeing, verb="release"), kueue=kueue, stopped=True, spent=spent)
    until, message = state.until or observed.now, ""
    if state.cause and not state.spent:
        message = f"requeue {state.count}: {state.cause}; it may start again after {format_time(until)}"
    # No backoff is longer than an hour, so a later time is damage.
    waited = observed.now >= until or until - observed.now > 2 * backoff(99)
    step = resumption(holder) if waited and at_rest else None
    return RequeueOutcome(message, step, kueue, stopped=True, stopped_until=until)
