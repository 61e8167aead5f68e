"""The deeds of people, and the mishaps of pods. Each method with a name from `scenario.DEEDS` is one."""

import base64
import itertools
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from podmend.local.sandbox_operator import controlled_by
from podmend.model.objects import Obj, annotations, name, uid
from tests.simulation import workloads
from tests.simulation.each_step import CLOSED_WINDOW
from tests.simulation.replicas import Call
from tests.simulation.server import Request
from tests.simulation.store import Refusal
from tests.simulation.truth import Life
from tests.simulation.workloads import Spec, Workload

if TYPE_CHECKING:
    from tests.simulation.world import World

_PREFIX = "podmend.dev/"
_POLICIES = (
    *(("mode", mode) for mode in ("enforce", "enforce", "report", "report", "off")),
    *(("window", window) for window in (CLOSED_WINDOW, CLOSED_WINDOW, "always")),
)


class People:
    def __init__(self, world: "World") -> None:
        self._world, self._store, self._truth, self._chance = world, world.store, world.truth, world.chance
        self._numbers, self._tell = itertools.count(1), world.trace.tell
        self._pausing = False
        self._ambushes_left = 2 if world.scenario.ambushes else 0

    def do(self, deed: str, to: Workload | None = None) -> None:
        workload = to or self._chance.choice(self._in_the_news())
        if self._truth.life_of(workload) or deed in ("good-image", "bad-image"):
            getattr(self, deed.replace("-", "_"))(workload)
        else:
            self.make_again(workload)

    def _in_the_news(self) -> list[Workload]:
        """All of them, and more often those that podmend has restarted."""
        restarted = [life.workload for life in self._truth.lives.values() if life.restarts and not life.gone]
        return self._world.workloads + restarted * 2

    def ambush(self, request: Request) -> float:
        """Now and then a deed comes at the worst moment: just before a call takes a Lease or disturbs a pod."""
        follows = request.plural == "sandboxes" and "spec" in request.body
        at_risk = request.writes and (request.part in ("eviction", "resize") or request.plural == "leases" or follows)
        if not at_risk or not self._ambushes_left or self._chance.random() > (0.4 if request.part or follows else 0.12):
            return 0
        called = request.name or request.body["metadata"]["name"]
        lives = [life for life in self._truth.lives.values() if called in (life.lease, life.workload.pod_name)]
        self._ambushes_left -= 1
        self.do(self._chance.choice(self._world.scenario.ambushes), lives[-1].workload if lives else None)
        return self._chance.choice((0.01, 1, 8, 8))

    # Git

    def create(self, workload: Workload) -> None:
        namespace, manifest = workload.ref.namespace, workload.manifest()
        for plural, relative in workload.relatives().items() if workload.claimed else ():
            if self._store.get(plural, namespace, name(relative)):
                self._store.delete(plural, namespace, name(relative))
            manifest["metadata"]["ownerReferences"] = controlled_by(self._store.create(plural, namespace, relative))
        self._store.create(workload.plural, namespace, manifest)

    def apply(self, workload: Workload, whole: bool = False) -> None:
        """Brings the resource to its manifest. `whole` is `kubectl replace`."""
        if (live := self._store.get(*workload.place)) is None:
            return
        wanted = workload.manifest()
        if workload.claimed:  # Git has only its template, and no event tells of an edit of that.
            self._store.patch("sandboxtemplates", *workload.place[1:], workload.relatives()["sandboxtemplates"])
            self._life(workload).spec.set(self._world.clock.now, workload.spec)
            wanted["spec"]["podTemplate"] = live["spec"]["podTemplate"]
            wanted["metadata"]["ownerReferences"] = live["metadata"]["ownerReferences"]
        if whole or self._world.scenario.replacing:
            self._life(workload).wiped = self._world.clock.now
            wanted["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
            self._store.replace(workload.plural, workload.ref.namespace, wanted)
        else:
            self._store.patch(*workload.place, wanted)

    def edit(self, chosen: list[Workload], **changes: str) -> None:
        chosen = [each for each in chosen if not each.is_application]
        if not chosen:
            return
        verb = "replace" if self._world.scenario.replacing else "edit"
        self._tell(f"people {verb} {_names(chosen)}: {', '.join(f'{key}={text}' for key, text in changes.items())}")
        for workload in chosen:
            workload.spec = replace(workload.spec, **changes)
            self.apply(workload)

    def good_image(self, _: Workload) -> None:
        self.edit(self._world.workloads, image=f"app:good-{next(self._numbers)}")

    def bad_image(self, _: Workload) -> None:
        kind = self._chance.choice((workloads.CRASHES, *workloads.BAD))
        self.edit(self._world.workloads, image=f"app:{kind}-{next(self._numbers)}")

    def edit_one(self, workload: Workload) -> None:
        self.edit([workload], tenant=f"t{next(self._numbers)}")

    def resize(self, workload: Workload) -> None:
        cpu = self._chance.choice(("1", "2", "3", "4", workloads.TOO_MANY_CPUS))
        self.edit(self._one_or_all(workload), cpu=cpu)

    def revert(self, workload: Workload) -> None:
        for each in self._one_or_all(workload):
            earlier: list[Spec] = self._life(each).spec.since(0)[-2:-1]
            if earlier:
                self.edit([each], **vars(earlier[0]))

    def restart_on(self, workload: Workload) -> None:
        if not workload.is_application:
            self._life(workload).input_changes.append((self._world.clock.now, "restart-on"))
            self.annotate(workload, "restart-on", str(next(self._numbers)))

    def config(self, workload: Workload) -> None:
        namespace, value = workload.ref.namespace, base64.b64encode(b"%d" % next(self._numbers)).decode()
        plural = "secrets" if workload.reads == "secretRef" else "configmaps"
        self._tell(f"people change the data of {plural}/settings in {namespace}")
        self._store.patch(plural, namespace, "settings", {"data": {"KEY": value}})
        for life in self._truth.lives.values():
            if (life.workload.ref.namespace, life.workload.reads) == (namespace, workload.reads):
                life.input_changes.append((self._world.clock.now, "config"))

    def replace(self, workload: Workload) -> None:
        chosen = self._one_or_all(workload)
        self._tell(f"people replace {_names(chosen)} with no change")
        for each in chosen:
            self.apply(each, whole=True)

    def wipe(self, workload: Workload) -> None:
        notes = annotations(self._store.get(*workload.place))
        keys = [key for key in sorted(notes) if key.removeprefix(_PREFIX) not in workload.policy]
        if self._chance.random() < 0.6:
            keys = [key for key in keys if self._chance.random() < 0.4]
        if not keys:
            return
        self._tell(f"people wipe from {_names([workload])}: {', '.join(key.removeprefix(_PREFIX) for key in keys)}")
        self._life(workload).wiped = self._world.clock.now
        self._store.patch(*workload.place, {"metadata": {"annotations": dict.fromkeys(keys)}})

    def delete(self, workload: Workload) -> None:
        self._tell(f"people delete {_names([workload])}")
        self._store.delete(*workload.place)

    def make_again(self, workload: Workload) -> None:
        if self._truth.life_of(workload):
            self.delete(workload)
        self._tell(f"people create {_names([workload])}")
        self.create(workload)

    def suspend(self, workload: Workload) -> None:
        if workload.ref.kind == "sandbox":
            workload.suspended = not workload.suspended
            self._tell(f"people {'suspend' if workload.suspended else 'resume'} {_names([workload])}")
            self._life(workload).excuse()
            self.apply(workload)

    # Policy

    def annotate(self, workload: Workload, key: str, value: str) -> None:
        self._tell(f"people annotate {_names([workload])}: {key}={value}")
        workload.policy[key] = value
        self.apply(workload)

    def busy(self, workload: Workload) -> None:
        self.annotate(workload, "busy", "false" if workload.policy.get("busy") == "true" else "true")

    def policy(self, workload: Workload) -> None:
        (key, value), level = self._chance.choice(_POLICIES), self._chance.randrange(3)
        now, namespace = self._world.clock.now, workload.ref.namespace
        if level == 0:
            self.annotate(workload, key, value)
        elif level == 1:
            self._tell(f"people annotate the namespace {namespace}: {key}={value}")
            self._truth.of_namespace[namespace].set(now, self._truth.of_namespace[namespace].now | {key: value})
            self._store.patch("namespaces", "", namespace, {"metadata": {"annotations": {_PREFIX + key: value}}})
        else:
            self._tell(f"people set for the installation: {key}={value}")
            self._truth.installed.set(now, self._truth.installed.now | {key: value})
            self._store.patch("configmaps", "podmend", "podmend", {"data": {key: value}})

    def disruption_budget(self, workload: Workload) -> None:
        namespace = workload.ref.namespace
        if self._store.get("poddisruptionbudgets", namespace, "all"):
            self._tell(f"people delete the disruption budget of {namespace}")
            self._store.delete("poddisruptionbudgets", namespace, "all")
            return
        least = max(len(self._store.list("pods", namespace)) - self._chance.randrange(2), 1)
        self._tell(f"people give {namespace} a disruption budget: minAvailable={least}")
        budget = {"metadata": {"name": "all"}, "spec": {"selector": {}, "minAvailable": least}}
        self._store.create("poddisruptionbudgets", namespace, budget)

    # Commands

    def run(self, command: str, chosen: list[Workload], *flags: str, ended=lambda call: None) -> Call:
        """`chosen` is one resource, or all."""
        ref = chosen[0].ref
        selection = ("-A",) if len(chosen) > 1 else (f"{ref.kind}/{ref.name}", "-n", ref.namespace)
        words = (command, *selection, "--yes", *flags)
        self._tell(f"people run: podmend {' '.join(words)}")
        call = self._world.replicas.command(*words, ended=ended)
        self._truth.commands.append((call, self._world.workloads if len(chosen) > 1 else chosen))
        return call

    def approve(self, workload: Workload) -> None:
        self.run("approve", self._one_or_all(workload))

    def release(self, workload: Workload) -> None:
        self.run("release", self._one_or_all(workload))

    def rollout(self, _: Workload) -> None:
        self.run("rollout", self._world.workloads, "--timeout", "4m")

    def restart(self, workload: Workload) -> None:
        life = self._life(workload)

        def ended(call: Call) -> None:
            seen = [pod for pod in life.pods.values() if pod.uid in call.last_read]
            if call.exit_code == 0 and len(seen) == 1:
                seen[0].requested = call.began

        self.run("restart", [workload], ended=ended)

    def pause(self, workload: Workload) -> None:
        """Pauses, or resumes what may be paused. One at a time, so that it is clear which came last."""
        truth = self._truth
        if self._pausing:
            return
        resuming = bool(truth.may_be_paused)
        scope = min(truth.may_be_paused) if resuming else self._chance.choice(("", workload.ref.namespace))
        words = ("resume" if resuming else "pause", *([f"namespace/{scope}"] if scope else []))

        def ended(call: Call) -> None:
            self._pausing = False
            if call.exit_code == 0 and resuming:
                truth.may_be_paused.discard(scope)
            elif call.exit_code == 0 and truth.budget_deleted < call.began:
                truth.paused[scope] = call.finished

        self._tell(f"people run: podmend {' '.join(words)}")
        self._pausing = True
        truth.paused.pop(scope, None)
        truth.may_be_paused.add(scope)
        self._world.replicas.command(*words, ended=ended)

    # Leases and pods

    def delete_budget(self, _: Workload) -> None:
        with suppress(Refusal):
            self._store.delete("leases", "podmend", "podmend-budget")
            self._tell("people delete the budget's Lease")
            self._truth.budget_deleted = self._world.clock.now
            self._truth.paused.clear()

    def delete_lease(self, workload: Workload) -> None:
        life = self._life(workload)
        with suppress(Refusal):
            self._store.delete("leases", workload.ref.namespace, life.lease)
            self._tell(f"people delete the Lease of {life}")
            life.lease_deleted = self._world.clock.now
            life.excuse()

    def delete_pod(self, workload: Workload) -> None:
        if pod := self._pod(workload):
            self._tell(f"people delete the pod {name(pod)}")
            self._store.delete("pods", workload.ref.namespace, name(pod), {"preconditions": {"uid": uid(pod)}})

    def crash(self, workload: Workload) -> None:
        if pod := self._pod(workload):
            self._world.kubelet.exit(pod, 1, recovers=self._chance.random() < 0.3)

    def finish(self, workload: Workload) -> None:
        if pod := self._pod(workload):
            self._world.kubelet.exit(pod, 0, recovers=True)

    def lose_node(self, workload: Workload) -> None:
        if pod := self._pod(workload):
            self._tell(f"the node of the pod {name(pod)} shuts down")
            self._life(workload).excuse()
            self._world.kubelet.lose_node(pod)

    def starve(self, workload: Workload) -> None:
        if not workload.is_application:
            return
        workload.doomed = not workload.doomed
        self._tell(f"the executors of {_names([workload])} find {'no' if workload.doomed else 'a'} node from now on")
        for pod in self._store.list("pods", workload.ref.namespace):
            if self._world.workload_of(pod) is workload and name(pod) != workload.pod_name:
                self._store.delete("pods", workload.ref.namespace, name(pod))

    def _life(self, workload: Workload) -> Life:
        return self._truth.life_of(workload)

    def _pod(self, workload: Workload) -> Obj | None:
        return self._truth.pod_of(self._life(workload))

    def _one_or_all(self, workload: Workload) -> list[Workload]:
        return self._chance.choice(([workload], [each for each in self._world.workloads if self._life(each)]))


def _names(chosen: list[Workload]) -> str:
    names = [f"{each.ref.namespace}/{each.ref.name}" for each in chosen]
    return ", ".join(names) if len(names) < 6 else f"{len(names)} resources"
