"""Readiness, counted from pods: its two deadlines, and the warnings that needn't wait for them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum

from podmend.decide import shortages
from podmend.kinds.kind import Kind, Pods
from podmend.kinds.restartable import Restartable
from podmend.model import endings
from podmend.model.objects import (
    Obj,
    condition,
    container_statuses,
    dig,
    exit_of,
    format_time,
    is_ready,
    name,
    terminating,
)
from podmend.model.observation import Observation
from podmend.model.plan import Event
from podmend.model.reasons import Reason
from podmend.model.report import Readiness, ReadinessState
from podmend.model.stored import DRIFT, READINESS, Trouble
from podmend.podspec.canonical import Reader


class Symptom(StrEnum):
    """Why a pod isn't working."""

    NOT_CREATED = "not created"
    GATE = "scheduling gate"
    UNSCHEDULABLE = "unschedulable"
    IMAGE_PULL = "image pull"
    CONFIGURATION = "container configuration"
    STARTING = "starting"
    CRASH_LOOP = "crash loop"
    OUT_OF_MEMORY = "out of memory"
    EXITED = "exited"
    FAILED = "failed"
    TERMINATING = "terminating"
    DISRUPTED = "ended by its node or the cluster"
    DYING = "they keep dying"


_WAITING = {
    **dict.fromkeys(("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"), Symptom.IMAGE_PULL),
    "CrashLoopBackOff": Symptom.CRASH_LOOP,
    "CreateContainerConfigError": Symptom.CONFIGURATION,
}
_WONT_PASS = {Symptom.IMAGE_PULL, Symptom.CONFIGURATION, Symptom.CRASH_LOOP, Symptom.OUT_OF_MEMORY, Symptom.DYING}
_FAULTS = _WONT_PASS | {Symptom.UNSCHEDULABLE, Symptom.FAILED}
_LARGE = 20
"""Up to this many executors, listing them costs too little to be worth avoiding."""
_LIFE = timedelta(minutes=5)
"""Executors keep dying when they live shorter than this, on average, for more than two rounds."""
_TO_BE_MADE = timedelta(seconds=30)
"""Most leaders are made within this, so until then a missing one costs no list of quotas."""


@dataclass(frozen=True)
class Health:
    readiness: Readiness
    message: str
    attempt: str = ""
    was_ready: bool = False
    since: datetime | None = None
    """When the running deadline's clock started."""
    trouble: Trouble = field(default_factory=Trouble)
    warning: Event | None = None
    excused: bool = False
    """It waits, but that is no one's fault."""
    broken: bool = False
    """It waits because something is wrong with it."""
    blocked: bool = False
    """A container can't start, for its image or its configuration."""
    look_again: datetime | None = None
    pointer: str = ""
    """A pod that shows the cause, and the deadline. It changes too often to be stored."""


@dataclass(frozen=True)
class _Shortfall:
    subject: str
    symptoms: frozenset[Symptom] = frozenset()
    excused: bool = False
    pods: tuple[Obj, ...] = ()
    """Those that show the symptoms, the most telling first."""
    lacks_pods: bool = False
    """Some of the pods that it needs don't exist."""
    quota: str = ""

    def __str__(self) -> str:
        """With no count, since the message is stored."""
        details = {Symptom.UNSCHEDULABLE: shortages.of_nodes(self.pods), Symptom.NOT_CREATED: self.quota}
        shown = sorted(self.symptoms - {Symptom.STARTING}) or self.symptoms
        named = [f"{each} ({details[each]})" if details.get(each) else each for each in shown]
        return f"{self.subject}: {', '.join(named)}" if named else self.subject


def status_suffices(kind: Kind, observed: Observation) -> bool:
    """Whether the operator's status confirms the stored verdict, so that an event needn't list many executors."""
    required = kind.required(observed.resource)
    # An application's driver is found only in that list.
    needs_driver = not isinstance(kind, Restartable) and (observed.policy.restart_on or observed.stored(DRIFT))
    if (
        required <= _LARGE
        or needs_driver
        or observed.verdict_is_behind
        or observed.state.stage
        or observed.policy.restart
        or (running := kind.tally(observed)) is None
    ):
        return False
    stored = observed.stored(READINESS)
    if running >= required:
        return stored == "Ready"
    deadline = _deadline(observed, observed.state.since, observed.state.was_ready)
    return stored == "TimedOut" or (stored == "Waiting" and not (deadline and observed.now >= deadline))


def _deadline(observed: Observation, since: datetime | None, was_ready: bool) -> datetime | None:
    return since and since + (observed.policy.recovery_timeout if was_ready else observed.policy.ready_timeout)


def decide(kind: Kind, observed: Observation, pods: Pods) -> Health:
    stored = observed.state
    if not observed.counted:
        carried = Readiness(state=observed.stored(READINESS), required=pods.required, ready=kind.tally(observed) or 0)
        return Health(
            carried, stored.readiness, stored.attempt, stored.was_ready, stored.since, Trouble.of(observed.resource)
        )
    ready = sum(_working(pod, pods) for pod in pods.executors)
    same_attempt = stored.attempt == pods.attempt
    was_ready = same_attempt and stored.was_ready
    # A retry is the same wait going on, unless an edit has called for a new attempt.
    same_wait = (same_attempt and not pods.awaited) or ((same_attempt or pods.retry) and not observed.verdict_is_behind)
    trouble = _with_deaths(kind, _trouble(observed, pods, same_wait), observed, pods, ready)

    def verdict(state: ReadinessState) -> Readiness:
        return Readiness(state=state, required=pods.required, ready=ready, reason=_reason(observed, pods))

    if pods.inactive:
        return Health(verdict("Inactive"), pods.inactive, pods.attempt, was_ready, trouble=trouble)
    if pods.failed:
        return Health(verdict("TimedOut"), _failure(pods), pods.attempt, was_ready, trouble=trouble, broken=True)
    dying_until = trouble.deaths_until and trouble.deaths_until - 2 * _LIFE
    dying_until = dying_until if dying_until and dying_until > observed.now else None
    if (short := _shortfall(pods, ready, bool(dying_until))) is None:
        return Health(verdict("Ready"), "ready", pods.attempt, was_ready=True, trouble=trouble)

    # A stored time in the future is damage.
    since = None if short.excused else min((stored.since if same_wait else None) or observed.now, observed.now)
    deadline = _deadline(observed, since, was_ready)
    late = deadline is not None and observed.now >= deadline
    if short.lacks_pods:
        short = _with_quota(short, kind, observed, pods, since)
    message = f"waiting for {short}"
    if late:
        message = f"{'recovery' if was_ready else 'ready'}-timeout passed, {message}"
    news = (short.symptoms & _WONT_PASS).difference(trouble.warned)
    return Health(
        verdict("TimedOut" if late else "Waiting"),
        message,
        pods.attempt,
        was_ready,
        since,
        trouble.but(warned=(*trouble.warned, *sorted(news))),
        Event("Unhealthy", message, warning=True) if news and not late else None,
        short.excused,
        broken=bool(short.symptoms & _FAULTS) or (late and not (pods.leader and _working(pods.leader, pods))),
        blocked=bool(short.symptoms & {Symptom.IMAGE_PULL, Symptom.CONFIGURATION}),
        look_again=min(filter(None, (None if late else deadline, dying_until)), default=None),
        pointer=_pointer(short, observed, deadline, was_ready),
    )


def _with_quota(short: _Shortfall, kind: Kind, observed: Observation, pods: Pods, since: datetime | None) -> _Shortfall:
    resource = observed.resource
    if pods.leader:
        spec = kind.demands(resource, "executor")
    elif not observed.planning and observed.now - (since or observed.now) < min(
        _TO_BE_MADE, observed.policy.ready_timeout
    ):
        return short
    elif isinstance(kind, Restartable):
        spec = Reader(keep_unknown=False).pod({"spec": kind.desired(resource).pod.get("spec")}).get("spec")
    else:
        spec = kind.demands(resource, pods.role)
    quota = shortages.of_quota(observed, spec) if spec else ""
    return replace(short, symptoms=short.symptoms | {Symptom.NOT_CREATED}, quota=quota) if quota else short


def _pointer(short: _Shortfall, observed: Observation, deadline: datetime | None, was_ready: bool) -> str:
    parts = []
    if short.pods:
        parts.append(f"See kubectl describe pod {name(short.pods[0])} -n {observed.ref.namespace}.")
    if deadline:
        verb = "passed" if observed.now >= deadline else "passes"
        parts.append(f"Its {'recovery' if was_ready else 'ready'}-timeout {verb} at {format_time(deadline)}.")
    return " ".join(parts)


def _reason(observed: Observation, pods: Pods) -> Reason | None:
    if pods.failed:
        return Reason.FAILED
    if pods.live and endings.has_finished(pods.live):
        return Reason.FINISHED
    return Reason.POLICY if observed.faults and not pods.inactive else None


def _failure(pods: Pods) -> str:
    reason = str(dig(pods.leader, "status", "reason") or "")
    why = f" ({reason})" if re.fullmatch("[A-Za-z]{1,40}", reason) else ""
    ended = (
        "was ended by its node or the cluster" if pods.leader and endings.is_disrupted(pods.leader) else "has failed"
    )
    return f"the {pods.role} {ended}{why}, and its operator won't replace it"


def _trouble(observed: Observation, pods: Pods, same_wait: bool) -> Trouble:
    stored = Trouble.of(observed.resource)
    if stored.attempt == pods.attempt:
        return stored
    return Trouble(uid=observed.uid, attempt=pods.attempt, warned=stored.warned if same_wait else ())


def _with_deaths(kind: Kind, trouble: Trouble, observed: Observation, pods: Pods, ready: int) -> Trouble:
    """Each executor gets a new number, so a higher one than was needed stands for one that died or was retired."""
    counted, now = max(trouble.executor, pods.required), observed.now
    replaced = pods.started - counted
    if replaced <= 0 or not pods.required or (pods.elastic and ready >= pods.required):
        return trouble
    seen = kind.turnover(observed.resource, pods, counted, _LIFE)
    crashed = min(seen.crashed, replaced)
    unexplained = max(replaced - crashed - seen.retired, 0)
    # Where Spark rolls its executors, that many more may go in one life before the clock falls behind.
    tolerated = pods.required + seen.rolled
    rounds = min(crashed / pods.required + unexplained / tolerated, 1)
    until = max(trouble.deaths_until or now, now) + _LIFE * rounds
    return trouble.but(executor=pods.started, deaths_until=min(until, now + 3 * _LIFE))


def _working(pod: Obj, pods: Pods) -> bool:
    return is_ready(pod) and exit_of(pod, pods.main) is None


def _done(pod: Obj, pods: Pods) -> bool:
    main = next((each for each in container_statuses(pod) if each["name"] in pods.main), None)
    main_has_finished = main and exit_of(pod, pods.main) and endings.of_container(pod, main) is endings.Ending.FINISHED
    return endings.has_finished(pod) or bool(main_has_finished)


def _symptoms(pod: Obj, pods: Pods) -> Iterator[Symptom]:
    if terminating(pod):
        yield Symptom.TERMINATING
    if endings.is_disrupted(pod):
        yield Symptom.DISRUPTED
    scheduled = condition(pod, "PodScheduled")
    # A sweep keeps no specs, but it does keep whether there are gates.
    if dig(pod, "spec", "schedulingGates") or pod.get("gated") or scheduled.get("reason") == "SchedulingGated":
        yield Symptom.GATE
    if scheduled.get("status") == "False":
        yield Symptom.UNSCHEDULABLE
    for container in container_statuses(pod):
        ends = (dig(container, state, "terminated", "reason") for state in ("state", "lastState"))
        if not container.get("ready") and "OOMKilled" in ends:
            yield Symptom.OUT_OF_MEMORY
        elif waiting := _WAITING.get(dig(container, "state", "waiting", "reason")):
            yield waiting
    if endings.has_failed(pod):
        yield Symptom.FAILED
    yield Symptom.EXITED if exit_of(pod, pods.main) else Symptom.STARTING


def _shortfall(pods: Pods, ready: int, dying: bool) -> _Shortfall | None:
    if pods.awaited:
        return _Shortfall(pods.awaited)
    if not (pods.leader and _working(pods.leader, pods)):
        symptom = next(_symptoms(pods.leader, pods)) if pods.leader else Symptom.NOT_CREATED
        shown = (pods.leader,) if pods.leader else ()
        return _Shortfall(f"the {pods.role}", frozenset({symptom}), symptom is Symptom.GATE, shown, not shown)
    if dying:
        return _Shortfall("executors", frozenset({Symptom.DYING}))
    if ready >= pods.required:
        return None
    unready = [pod for pod in pods.executors if not _working(pod, pods) and not terminating(pod)]
    troubled = [pod for pod in unready if not _done(pod, pods)]
    by_name = {name(pod): next(_symptoms(pod, pods)) for pod in troubled}
    troubled.sort(key=lambda pod: (by_name[name(pod)] is Symptom.STARTING, name(pod)))
    symptoms = list(by_name.values())
    if not symptoms and ready + len(unready) >= pods.required:
        return _Shortfall("executors", frozenset({Symptom.EXITED}), excused=True)
    queued = Symptom.GATE in symptoms and (
        set(symptoms) == {Symptom.GATE} or ready + symptoms.count(Symptom.GATE) >= pods.required
    )
    lacks_pods = not queued and ready + len(troubled) < pods.required
    return _Shortfall("executors", frozenset(symptoms or {Symptom.NOT_CREATED}), queued, tuple(troubled), lacks_pods)
