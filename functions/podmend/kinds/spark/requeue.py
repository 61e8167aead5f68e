"""Stops a timed-out application and later lets it start again. Each step follows from stored state alone."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from podmend.kinds.kind import Pods
from podmend.kinds.spark import facts, status
from podmend.model.objects import Obj, dig, exit_of, finished, format_time, labels, managers, owned_by, uid
from podmend.model.observation import Observation
from podmend.model.plan import Event, Hold, Patch, annotate
from podmend.model.questions import AskList, AskPatched
from podmend.model.reasons import Reason
from podmend.model.reference import ResourceType
from podmend.model.stored import MANAGER, OBSERVED_GENERATION, READINESS, Requeue, State
from podmend.podspec.leaves import digest

WORKLOAD = ResourceType("kueue.x-k8s.io", ("v1beta2", "v1beta1"), "Workload", "workloads", custom=True)
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_KUEUE_WRITES = {"nodeSelector", "tolerations", "labels", "annotations", "template", "instances"}
"""What Kueue changes under `driver` and `executor` as it admits and evicts an application."""


@dataclass(frozen=True)
class RequeueOutcome:
    message: str = ""
    step: Patch | None = None
    kueue: bool = False
    """Sets `State.kueue`, which is never cleared: a verdict could do that just before the Workload is stopped."""
    stopped_until: datetime | None = None
    continues: bool = False
    resubmission: Patch | Hold | None = None


def backoff(count: int) -> timedelta:
    return timedelta(seconds=min(60 * 2 ** min(count - 1, 6), 3600))


def stopped_by_podmend(holder: Obj) -> bool:
    """Someone who sets the field anew takes it from podmend. One who applies the same value only comes to share it."""
    field, stopped = ("active", False) if holder["kind"] == WORKLOAD.kind else ("suspend", True)
    owners = {entry.get("manager") for entry in managers(holder, "spec", field)}
    # `managedFields` outlast a wipe of the annotations, and the marker stands in where they were cleared.
    is_ours = MANAGER in owners if owners else bool(Requeue.of(holder).until)
    return dig(holder, "spec", field) is stopped and is_ours


def _was_stopped(holder: Obj) -> bool:
    return bool(Requeue.of(holder).until) or stopped_by_podmend(holder)


def _spec_digests(app: Obj, under_kueue: bool) -> list[str]:
    """The digest to store, then any other that a marker for the same spec may hold."""
    spec = status.submitted_spec(app)
    if not under_kueue:
        return [digest(spec, uid(app))]
    users = {key: value for key, value in spec.items() if key != "nodeSelector"}
    for role in ("driver", "executor"):
        users[role] = {key: value for key, value in spec.get(role, {}).items() if key not in _KUEUE_WRITES}
    return [digest(users, uid(app)), digest(spec, uid(app))]


def _patch(holder: Obj, stop: bool, state: Requeue, *events: Event) -> Patch:
    verb, changes = "suspend" if stop else "resume", {Requeue.key: state.dump()}
    if holder["kind"] == WORKLOAD.kind:
        body: Obj = {"metadata": {"annotations": changes}, "spec": {"active": not stop}}
        return Patch.of(WORKLOAD, holder, body, *events, verb=verb, pausable=stop)
    # This edit is podmend's own, so the verdict doesn't fall behind by it.
    changes[OBSERVED_GENERATION] = str(holder["metadata"]["generation"] + 1)
    changes[State.key] = State.of(holder).but(since=None).dump()  # The next attempt gets a deadline of its own.
    body = {"metadata": {"annotations": changes}, "spec": {"suspend": True if stop else Requeue.of(holder).restore}}
    return Patch.of(status.APPLICATION, holder, body, *events, verb=verb, pausable=stop)


def resumption(holder: Obj) -> Patch:
    state = Requeue.of(holder).but(until=None, restore=None)
    return _patch(
        holder, False, state, Event("Resumed", f"resumed after requeue {state.count}" if state.count else "resumed")
    )


def decide(observed: Observation, pods: Pods, timed_out: bool) -> RequeueOutcome:
    app, policy = observed.resource, observed.policy
    due = timed_out and policy.on_timeout == "requeue" and not observed.faults
    requested, workload = bool(pods.attempt) and policy.restart == pods.attempt, None
    # Replacing the application's annotations takes away the hint, and must not leave its Workload stopped.
    hinted = observed.state.kueue or (QUEUE_LABEL in labels(app) and State.read(app).uid != observed.uid)
    if due or requested or (hinted and pods.inactive):
        found = observed.ask(AskList(WORKLOAD, f"kueue.x-k8s.io/job-uid={observed.uid}"), [])
        owned = sorted((each for each in found if owned_by(each, app)), key=_was_stopped)
        workload = owned[-1] if owned else None
    holder = app if _was_stopped(app) else workload or app
    if _was_stopped(holder):
        return _while_stopped(observed, holder)
    if requested:
        return _on_request(observed, pods, workload)
    if not due:
        return RequeueOutcome()
    state, specs = Requeue.of(holder), _spec_digests(app, under_kueue=bool(workload))
    count = state.count + 1 if state.spec in specs else 1
    if why := _forbidden(observed, count) or _obstacle(observed, pods, workload):
        return RequeueOutcome(f"not requeued: {why}")
    # The verdict goes first: it raises the one warning, and records where the next step must look.
    if not observed.planning and (observed.stored(READINESS) != "TimedOut" or (workload and not observed.state.kueue)):
        return RequeueOutcome(kueue=bool(workload), continues=True)
    until = observed.now + backoff(count)
    state = Requeue(uid=uid(holder), spec=specs[0], count=count, until=until, restore=dig(holder, "spec", "suspend"))
    event = Event("Requeued", f"requeue {count} of {policy.max_requeues}: stopped until {format_time(until)}")
    return RequeueOutcome(step=_patch(holder, True, state, event), kueue=bool(workload))


def _on_request(observed: Observation, pods: Pods, workload: Obj | None) -> RequeueOutcome:
    """The same steps, with no backoff. It doesn't count as a requeue."""
    if why := _obstacle(observed, pods, workload):
        return RequeueOutcome(resubmission=Hold(Reason.INACTIVE, why))
    holder = workload or observed.resource
    state = Requeue.of(holder).but(until=observed.now, restore=dig(holder, "spec", "suspend"))
    return RequeueOutcome(resubmission=_patch(holder, True, state), kueue=bool(workload))


def _forbidden(observed: Observation, count: int) -> str:
    return observed.why_not_enforced() or ("max-requeues is spent" if count > observed.policy.max_requeues else "")


def _obstacle(observed: Observation, pods: Pods, workload: Obj | None) -> str:
    if workload is None and QUEUE_LABEL in labels(observed.resource):
        return "Kueue manages it, but it has no Workload"
    running = status.state(observed.resource) in ("SUBMITTED", "RUNNING", "UNKNOWN")
    if not running or (pods.leader and (finished(pods.leader) or exit_of(pods.leader, pods.main))):
        return "the driver isn't running"  # Suspending now would run finished work again.
    if workload:
        return "its Workload is inactive already" if dig(workload, "spec", "active") is False else ""
    # A CRD without the field drops it in silence.
    patched = observed.ask(AskPatched("suspend", True, lasting=True), {"spec": {"suspend": True}})
    return "" if status.suspended(patched) else "the CRD has no spec.suspend, which needs operator v2.4.0"


def _while_stopped(observed: Observation, holder: Obj) -> RequeueOutcome:
    state, kueue = Requeue.of(holder), holder is not observed.resource
    if not stopped_by_podmend(holder):
        body = annotate({Requeue.key: state.but(until=None, restore=None).dump()})
        return RequeueOutcome(step=Patch.of(WORKLOAD if kueue else status.APPLICATION, holder, body), kueue=kueue)
    until = state.until or observed.now
    message = f"requeue {state.count}: it may start again after {format_time(until)}" if state.count else ""
    # No backoff is longer than an hour, so a later time is damage.
    waited = observed.now >= until or until - observed.now > 2 * backoff(99)
    now = status.state(observed.resource)
    # A job that ended just as it was stopped never becomes SUSPENDED, and doesn't run again.
    at_rest = now in ("COMPLETED", "FAILED") or (now == "SUSPENDED" and not facts.with_role(observed.pods, "driver"))
    return RequeueOutcome(message, resumption(holder) if waited and at_rest else None, kueue, until)
