"""Readiness, counted from pods, and its two deadlines."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from podmend.kinds import spark, spark_application
from podmend.kinds.kind import Crew, Kind
from podmend.model.objects import Obj, annotations, condition, dig, is_ready, phase, terminating
from podmend.model.observation import Observation
from podmend.model.report import Readiness, ReadinessState
from podmend.model.stored import READINESS

GATE = "scheduling gate"
_WAITING = {
    "ErrImagePull": "image pull",
    "ImagePullBackOff": "image pull",
    "InvalidImageName": "image pull",
    "ErrImageNeverPull": "image pull",
    "CrashLoopBackOff": "crash loop",
    "CreateContainerConfigError": "container configuration",
}
_LARGE = 20
"""Up to this many executors, listing them costs too little to be worth avoiding."""


@dataclass(frozen=True)
class ReadinessOutcome:
    readiness: Readiness
    message: str
    attempt: str = ""
    was_ready: bool = False
    since: datetime | None = None


def spark_exit(pod: Obj) -> Obj | None:
    """How Spark's container ended, if it has. A sidecar can keep the pod Running, and even Ready for a while."""
    statuses = dig(pod, "status", "containerStatuses") or []
    main = next((each for each in statuses if each["name"] in (spark.DRIVER_CONTAINER, spark.EXECUTOR_CONTAINER)), None)
    ended: Obj | None = dig(main, "state", "terminated")
    return ended


def _working(pod: Obj) -> bool:
    return is_ready(pod) and spark_exit(pod) is None


def _done(pod: Obj) -> bool:
    return phase(pod) == "Succeeded" or dig(spark_exit(pod), "exitCode") == 0


def _causes(pod: Obj) -> Iterator[str]:
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        yield GATE if scheduled.get("reason") == "SchedulingGated" else "unschedulable"
    status = pod.get("status") or {}
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        ends = (dig(container, state, "terminated", "reason") for state in ("state", "lastState"))
        if not container.get("ready") and "OOMKilled" in ends:
            yield "out of memory"
        elif waiting := _WAITING.get(dig(container, "state", "waiting", "reason")):
            yield waiting
    if phase(pod) == "Failed":
        yield "failed"
    yield "exited" if spark_exit(pod) else "starting"


def cause(pod: Obj) -> str:
    if terminating(pod):
        return "terminating"
    # A sweep keeps no specs, but it does keep this one field.
    return GATE if dig(pod, "spec", "schedulingGates") or pod.get("gated") else next(_causes(pod))


def status_suffices(kind: Kind, seen: Observation) -> bool:
    """Whether the operator's status confirms the stored verdict, so that an event needn't list many executors."""
    required = kind.required(seen.resource)
    if required <= _LARGE or seen.verdict_is_behind or (running := kind.tally(seen.resource)) is None:
        return False
    if spark_application.submission(seen.resource) not in ("", seen.state.attempt):
        return False
    stored = annotations(seen.resource).get(READINESS)
    if running >= required:
        return stored == "Ready"
    return stored == "TimedOut" or (stored == "Waiting" and not _late(seen, seen.state.since, seen.state.was_ready))


def _late(seen: Observation, since: datetime | None, was_ready: bool) -> bool:
    limit = seen.policy.recovery_timeout if was_ready else seen.policy.ready_timeout
    return since is not None and seen.now - since >= limit


def decide(kind: Kind, seen: Observation, crew: Crew) -> ReadinessOutcome:
    if not seen.counted:
        stored, state = annotations(seen.resource)[READINESS], seen.state
        carried = Readiness(state=stored, required=crew.required, ready=kind.tally(seen.resource) or 0)
        return ReadinessOutcome(carried, state.readiness, state.attempt, state.was_ready, state.since)
    ready = sum(map(_working, crew.executors))

    def verdict(state: ReadinessState) -> Readiness:
        return Readiness(state=state, required=crew.required, ready=ready)

    same = seen.state.attempt == crew.attempt
    was_ready = same and seen.state.was_ready
    if inactive := crew.inactive or _wound_down(seen, crew, ready, was_ready):
        return ReadinessOutcome(verdict("Inactive"), inactive, crew.attempt, was_ready and not crew.inactive)
    if crew.leader and _working(crew.leader) and ready >= crew.required:
        return ReadinessOutcome(verdict("Ready"), "ready", crew.attempt, was_ready=True)
    why, excused = _shortfall(crew, ready)
    # A stored time in the future is damage.
    since = None if excused else min(seen.state.since or seen.now, seen.now) if same else seen.now
    if not _late(seen, since, was_ready):
        return ReadinessOutcome(verdict("Waiting"), f"waiting for {why}", crew.attempt, was_ready, since)
    deadline = "recovery-timeout" if was_ready else "ready-timeout"
    return ReadinessOutcome(
        verdict("TimedOut"), f"{deadline} passed, waiting for {why}", crew.attempt, was_ready, since
    )


def _wound_down(seen: Observation, crew: Crew, ready: int, was_ready: bool) -> str:
    """A job's executors end before its driver does, and the operator's status says so last."""
    if crew.role != "driver" or crew.leader is None:
        return ""
    if _done(crew.leader):
        return "the driver has finished"
    if ready or not crew.required or not _working(crew.leader):
        return ""
    if crew.executors:
        over = all(phase(pod) == "Succeeded" for pod in crew.executors)
    else:
        entries = spark_application.entries(seen.resource)
        completed = bool(entries) and entries[max(entries, key=spark.executor_number)] == "COMPLETED"
        over = was_ready and (completed or annotations(seen.resource).get(READINESS) == "Inactive")
    return "the executors have finished" if over else ""


def _shortfall(crew: Crew, ready: int) -> tuple[str, bool]:
    """What is awaited, with no count that would move; and whether the wait is no one's fault."""
    if crew.leader is None:
        return f"the {crew.role}: not created", False
    if not _working(crew.leader):
        why = cause(crew.leader)
        return f"the {crew.role}: {why}", why == GATE
    unready = [pod for pod in crew.executors if not _working(pod) and not terminating(pod)]
    causes = [cause(pod) for pod in unready if not _done(pod)]
    queued = GATE in causes and (set(causes) == {GATE} or ready + causes.count(GATE) >= crew.required)
    if not causes and unready and ready + len(unready) >= crew.required:
        return "executors: exited", True
    named = sorted(set(causes) - {"starting"}) or ["starting" if causes else "not created"]
    return f"executors: {', '.join(named)}", queued
