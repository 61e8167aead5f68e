"""Stops a timed-out application and later lets it start again. Each step follows from stored state alone."""

from dataclasses import dataclass
from datetime import timedelta

from podmend.decide.readiness import ReadinessOutcome, spark_exit
from podmend.kinds import spark, spark_application
from podmend.kinds.kind import Crew
from podmend.model.decision import Notice, Patch, annotate
from podmend.model.objects import Obj, annotations, dig, finished, format_time, labels, managers, owned_by, uid
from podmend.model.observation import AskList, AskSuspendable, Observation
from podmend.model.reference import SPARK_APP, WORKLOAD
from podmend.model.stored import MANAGER, OBSERVED_GENERATION, READINESS, Requeue, State
from podmend.podspec.leaves import digest

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


@dataclass(frozen=True)
class RequeueOutcome:
    message: str = ""
    step: Patch | None = None
    kueue: bool = False
    """Sets `State.kueue`, which is never cleared: a verdict could do that just before the Workload is stopped."""


def backoff(count: int) -> timedelta:
    return timedelta(seconds=min(60 * 2 ** min(count - 1, 6), 3600))


def marker(holder: Obj) -> Requeue:
    found = Requeue.read(holder)
    return found if found.uid == uid(holder) else Requeue(uid=uid(holder))


def stopped_by_podmend(holder: Obj) -> bool:
    """A person who sets the field again becomes its manager, and then it is theirs to clear."""
    field, stopped = ("active", False) if holder["kind"] == WORKLOAD.kind else ("suspend", True)
    others = {entry.get("manager") for entry in managers(holder, "spec", field)} - {MANAGER}
    return bool(marker(holder).until) and dig(holder, "spec", field) is stopped and not others


def _patch(holder: Obj, stop: bool, state: Requeue, notice: Notice) -> Patch:
    verb, changes = "suspend" if stop else "resume", {Requeue.key: state.dump()}
    if holder["kind"] == WORKLOAD.kind:
        body: Obj = {"metadata": {"annotations": changes}, "spec": {"active": not stop}}
        return Patch.of(WORKLOAD, holder, body, notice, verb=verb, pausable=stop)
    # This edit is podmend's own, so the verdict doesn't fall behind by it.
    changes[OBSERVED_GENERATION] = str(holder["metadata"]["generation"] + 1)
    body = {"metadata": {"annotations": changes}, "spec": {"suspend": True if stop else marker(holder).restore}}
    return Patch.of(SPARK_APP, holder, body, notice, verb=verb, pausable=stop)


def resumption(holder: Obj) -> Patch:
    state = marker(holder).but(until=None, restore=None)
    return _patch(holder, False, state, Notice("Resumed", f"resumed after requeue {state.count}"))


def decide(seen: Observation, crew: Crew, readiness: ReadinessOutcome) -> RequeueOutcome:
    app, policy = seen.resource, seen.policy
    due = readiness.readiness.state == "TimedOut" and policy.on_timeout == "requeue" and not seen.faults
    workload = None
    # Replacing the application's annotations takes away the hint, and must not leave its Workload stopped.
    hinted = seen.state.kueue or (QUEUE_LABEL in labels(app) and State.read(app).uid != seen.uid)
    if due or (hinted and crew.inactive):
        found = seen.ask(AskList(WORKLOAD, f"kueue.x-k8s.io/job-uid={seen.uid}"), [])
        owned = sorted((each for each in found if owned_by(each, app)), key=lambda each: bool(marker(each).until))
        workload = owned[-1] if owned else None
    holder = app if marker(app).until else workload or app
    if marker(holder).until:
        return _while_stopped(seen, holder)
    if not due:
        return RequeueOutcome()
    if workload is None and QUEUE_LABEL in labels(app):
        return RequeueOutcome("not requeued: Kueue manages it, but it has no Workload")
    state, spec = marker(holder), digest(spark_application.submitted_spec(app), seen.uid)
    count = state.count + 1 if state.spec == spec else 1
    if why := _obstacle(seen, crew, workload, count):
        return RequeueOutcome(f"not requeued: {why}")
    # The verdict goes first: it raises the one warning, and records where the next step must look.
    if not seen.planning and (annotations(app).get(READINESS) != "TimedOut" or (workload and not seen.state.kueue)):
        return RequeueOutcome(kueue=bool(workload))
    until = seen.now + backoff(count)
    state = Requeue(uid=uid(holder), spec=spec, count=count, until=until, restore=dig(holder, "spec", "suspend"))
    notice = Notice("Requeued", f"requeue {count} of {policy.max_requeues}: stopped until {format_time(until)}")
    return RequeueOutcome(step=_patch(holder, True, state, notice), kueue=bool(workload))


def _obstacle(seen: Observation, crew: Crew, workload: Obj | None, count: int) -> str:
    if seen.policy.mode != "enforce":
        return f"the mode is {seen.policy.mode}"
    if count > seen.policy.max_requeues:
        return "max-requeues is spent"
    running = spark_application.state(seen.resource) in ("SUBMITTED", "RUNNING", "UNKNOWN")
    if not running or (crew.leader and (finished(crew.leader) or spark_exit(crew.leader))):
        return "the driver isn't running"  # Suspending now would run finished work again.
    if seen.budget().paused:
        return "podmend is paused"
    if workload:
        return "its Workload is inactive already" if dig(workload, "spec", "active") is False else ""
    return "" if seen.ask(AskSuspendable(), True) else "the CRD has no spec.suspend, which needs operator v2.4.0"


def _while_stopped(seen: Observation, holder: Obj) -> RequeueOutcome:
    state, kueue = marker(holder), holder is not seen.resource
    if not stopped_by_podmend(holder):
        body = annotate({Requeue.key: state.but(until=None, restore=None).dump()})
        return RequeueOutcome(step=Patch.of(WORKLOAD if kueue else SPARK_APP, holder, body), kueue=kueue)
    assert state.until
    message = f"requeue {state.count}: it may start again after {format_time(state.until)}"
    # No backoff is longer than an hour, so a later time is damage.
    waited = seen.now >= state.until or state.until - seen.now > 2 * backoff(99)
    now = spark_application.state(seen.resource)
    # A job that ended just as it was stopped never becomes SUSPENDED, and doesn't run again.
    at_rest = now in ("COMPLETED", "FAILED") or (now == "SUSPENDED" and not spark.with_role(seen.pods, "driver"))
    return RequeueOutcome(message, resumption(holder) if waited and at_rest else None, kueue)
