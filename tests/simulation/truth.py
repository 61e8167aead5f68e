"""What really happened to each resource and its pods. It is kept from the cluster's side, never from podmend's records.

Where podmend can't know something exactly, there are two answers: what *may* be so, which excuses a restart, and what
*must* be so, which demands one.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Generic, TypeVar

from podmend.model.objects import (
    Obj,
    container_statuses,
    dig,
    is_ready,
    name,
    owned_by,
    owners,
    phase,
    terminating,
    uid,
)
from tests.simulation.replicas import Call
from tests.simulation.workloads import PLURALS, Spec, Workload, is_bad

if TYPE_CHECKING:
    from tests.simulation.world import World

T = TypeVar("T")
PROBATION = 600


class Timeline(Generic[T]):
    def __init__(self, first: T) -> None:
        self._values = [(-math.inf, first)]

    def set(self, at: float, value: T) -> None:
        if value != self.now:
            self._values.append((at, value))

    @property
    def now(self) -> T:
        return self._values[-1][1]

    def has_lasted(self, value: T, seconds: float, after: float) -> bool:
        """Whether it got that value after that time, and kept it so long before it changed again."""
        spans = pairwise(self._values)
        return any(held == value and start >= after and end - start >= seconds for (start, held), (end, _) in spans)

    def since(self, start: float, end: float = math.inf) -> list[T]:
        """The value at that time, and each one after."""
        first = max(index for index, (at, _) in enumerate(self._values) if at <= start)
        return [value for at, value in self._values[first:] if at <= end]


@dataclass
class Pod:
    uid: str
    born: float
    inputs_from: float
    """podmend may take it to have started with the inputs of this time: those that it saw before the eviction."""
    built_from: Spec
    noted: float = math.inf
    """When podmend first wrote on it."""
    first_ready: float = math.inf
    crashed: float = math.inf
    requested: float = math.inf


@dataclass
class Restart:
    at: float
    call_began: float
    remedy: str
    spec: Spec
    old_pod: str
    was_sound: bool
    under_way: bool
    """From the remedy until the resource has been ready for `min-ready`, unless something ends it sooner."""
    verified: bool = False
    excused: bool = False
    """Someone gave up on it or deleted its record, or its pod ended by no fault of the change."""
    called_failed: bool = False
    """podmend has told its users so."""
    replacement: Pod | None = None


@dataclass
class Life:
    """One resource, from its creation to its deletion."""

    workload: Workload
    uid: str
    spec: Timeline[Spec]
    policy: Timeline[dict[str, str]]
    ready: Timeline[bool] = field(default_factory=lambda: Timeline(False))
    pods: dict[str, Pod] = field(default_factory=dict)
    restarts: list[Restart] = field(default_factory=list)
    input_changes: list[tuple[float, str]] = field(default_factory=list)
    followed: list[tuple[float, Spec]] = field(default_factory=list)
    """When podmend wrote a claimed Sandbox's spec, and what it wrote."""
    wiped: float = -math.inf
    requeues: int = 0
    lease_deleted: float = -math.inf
    troubled: float = -math.inf
    """When one of its pods last showed a fault, or ceased to."""
    gone: bool = False

    def __str__(self) -> str:
        return f"{self.workload.ref.namespace}/{self.workload.ref.name}"

    @property
    def lease(self) -> str:
        return f"podmend-{self.uid}"

    def own_specs(self, since: float) -> list[Spec]:
        """What the resource itself has asked for since then. A claimed Sandbox has only what podmend gave it."""
        if not self.workload.claimed:
            return self.spec.since(since)
        earlier = [self.spec.since(0)[0], *(spec for at, spec in self.followed if at <= since)]
        return [earlier[-1], *(spec for at, spec in self.followed if at > since)]

    def excuse(self) -> None:
        for restart in self.restarts:
            restart.under_way, restart.excused = False, True

    def is_sound(self, since: float) -> bool:
        """Ready all along, and with no fault so recent that podmend could still be counting it."""
        replaced_unready = any(not each.verified and not each.under_way for each in self.restarts[-1:])
        return all(self.ready.since(since)) and self.troubled == -math.inf and not replaced_unready


def has_crashed(pod: Obj) -> bool:
    ends = (dig(each, state, "terminated") for each in container_statuses(pod) for state in ("state", "lastState"))
    return not terminating(pod) and any(ends)


class Truth:
    def __init__(self, world: "World") -> None:
        self._world, scenario = world, world.scenario
        self.lives: dict[str, Life] = {}
        self._latest: dict[object, Life] = {}
        self.installed = Timeline(dict(scenario.settings))
        self.of_namespace = {
            each: Timeline(dict(scenario.namespace_settings.get(each, {}))) for each in scenario.namespaces
        }
        self.paused: dict[str, float] = {}
        """Since when each namespace surely is. "" is the whole cluster."""
        self.may_be_paused: set[str] = set()
        self.budget_deleted = -math.inf
        self.commands: list[tuple[Call, list[Workload]]] = []
        """Each call of a command so far, with the resources that it selects."""
        world.store.watchers.append(self._notice)

    def life_of(self, workload: Workload) -> Life | None:
        life = self._latest.get(workload.ref)
        return None if life is None or life.gone else life

    def pod_of(self, life: Life) -> Obj | None:
        pod = self._world.store.get("pods", life.workload.ref.namespace, life.workload.pod_name)
        return pod if pod and uid(pod) in life.pods else None

    def setting(self, life: Life, key: str) -> str | None:
        levels = self.installed.now | self.of_namespace[life.workload.ref.namespace].now | life.policy.now
        return levels.get(key)

    def _notice(self, plural: str, old: Obj | None, new: Obj | None) -> None:
        obj, now = new or old, self._world.clock.now
        workload = self._world.workload_of(obj) if plural in ("pods", *PLURALS.values()) else None
        if workload is None:
            return
        if plural != "pods" and old is None:
            life = Life(workload, uid(new), Timeline(workload.spec), Timeline(dict(workload.policy)))
            self.lives[life.uid] = self._latest[workload.ref] = life
        if (life := self.life_of(workload)) is None:
            return
        if plural == "pods":
            self._notice_pod(life, old, new)
        elif new is None:
            life.gone = True
            life.excuse()
        else:
            life.spec.set(now, workload.spec)
            life.policy.set(now, dict(workload.policy))
            said = dig(new, "metadata", "annotations", "podmend.dev/message") or ""
            if life.restarts and self._world.replicas.writer and "or run podmend release" in said:
                life.restarts[-1].called_failed = True
            is_stop_undone = dig(old, "spec", "suspend") and not dig(new, "spec", "suspend") and life.ready.now
            if life.restarts and is_stop_undone:
                life.restarts[-1].under_way = False

    def _notice_pod(self, life: Life, old: Obj | None, new: Obj | None) -> None:
        now, last = self._world.clock.now, life.restarts[-1] if life.restarts else None
        if old is None and owners(new)[0]["uid"] == life.uid and name(new) == life.workload.pod_name:
            pod = life.pods[uid(new)] = Pod(uid(new), now, last.call_began if last else now, Spec.of(new))
            if self._world.events.flowing:
                self._world.trace.tell(f"{life} gets a new pod: {pod.built_from}")
            if last and last.replacement is None:
                last.replacement = pod
            if is_bad(pod.built_from.image) or life.workload.doomed:
                life.troubled = now
        if new and (pod := life.pods.get(uid(new))):
            if self._world.replicas.writer:
                pod.noted = min(pod.noted, now)
            if is_ready(new):
                pod.first_ready = min(pod.first_ready, now)
            if has_crashed(new):
                pod.crashed, life.troubled = min(pod.crashed, now), now
            if phase(new) == "Succeeded" and not terminating(new) and last:
                last.under_way = False
        self._note_readiness(life)

    def _note_readiness(self, life: Life) -> None:
        pod, world = self.pod_of(life), self._world
        ready = pod is not None and is_ready(pod)
        if ready and life.workload.ref.kind != "sandbox":
            neighbours = world.store.list("pods", life.workload.ref.namespace)
            ready = any(owned_by(each, pod) and is_ready(each) for each in neighbours)
        if ready and not life.ready.now and life.restarts:
            self.verify_later(life)
        life.ready.set(world.clock.now, ready)

    def verify_later(self, life: Life) -> None:
        """podmend's clock has whole seconds, so it may be up to two early."""
        restart, pod = life.restarts[-1], self.pod_of(life)

        def verify() -> None:
            if life.ready.now:
                restart.under_way, restart.verified = False, restart is life.restarts[-1]

        if restart.remedy == "resize" or uid(pod) != restart.old_pod:
            self._world.clock.after(max(self._world.limits.min_ready - 2, 0), verify)

    def input_changed(self, life: Life, since: float) -> set[str]:
        watched = {"restart-on"} if self.setting(life, "on-config-change") is None else {"restart-on", "config"}
        return {cause for at, cause in life.input_changes if at > since} & watched

    def may_be_stale(self, life: Life, pod: Obj, spec: Spec) -> bool:
        """Whether anything excuses a restart of this pod, if the resource has that spec."""
        known = life.pods[uid(pod)]
        failed = phase(pod) == "Failed"
        if failed and self.setting(life, "on-failure") == "recreate":
            return True
        if self.was_selected(life, "restart", known.born):
            return True
        if life.workload.is_application:
            return False
        given = pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]
        return Spec.of(pod) != spec or given != spec.cpu or bool(self.input_changed(life, known.inputs_from))

    def must_be_stale(self, life: Life, pod: Obj) -> str:
        """The cause for which podmend owes this pod a restart or a reason, if there is one."""
        known = life.pods[uid(pod)]
        if life.wiped < known.requested < math.inf:
            return "request"
        if life.workload.is_application:
            return ""
        if Spec.of(pod) != life.spec.now:
            return "spec"
        if phase(pod) == "Failed" and self.setting(life, "on-failure") == "recreate":
            return "failure"
        started = max(known.noted, known.first_ready)
        return min(self.input_changed(life, started + 2), default="")

    def may_have_restarted(self, life: Life) -> bool:
        """A call that is cut short, and a pod that then goes for another cause, look like a restart."""
        lost_a_pod = len(life.pods) > 1 or self.pod_of(life) is None
        has_begun = bool(life.followed) or life.lease in self._world.replicas.in_doubt
        return bool(life.restarts) or (lost_a_pod and has_begun)

    def was_selected(self, life: Life, command: str, since: float) -> bool:
        """Whether that command has run for this resource at any moment since then."""
        return any(
            call.words[0] == command and life.workload in chosen and call.finished > since
            for call, chosen in self.commands
        )

    def was_let_through(self, life: Life, spec: Spec, commands: tuple[str, ...]) -> bool:
        return any(
            call.words[0] in commands
            and life.workload in chosen
            and life.uid in call.first_read
            and spec in life.spec.since(call.first_read[life.uid], call.last_read[life.uid])
            for call, chosen in self.commands
        )
