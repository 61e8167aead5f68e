"""The scheduler and the kubelet. A pod's image decides how it behaves."""

from contextlib import suppress
from typing import TYPE_CHECKING

from podmend.model.objects import Obj, condition, finished, is_ready, labels, name, phase, terminating, uid
from tests.simulation import workloads
from tests.simulation.store import Refusal

if TYPE_CHECKING:
    from tests.simulation.world import World


class Kubelet:
    def __init__(self, world: "World") -> None:
        self._world, self._store = world, world.store
        world.store.watchers.append(self._notice)

    def _notice(self, plural: str, old: Obj | None, new: Obj | None) -> None:
        if plural != "pods" or new is None:
            return
        if old is None:
            self._later(self._world.lag(3, 25), self._start, new)
        elif terminating(new) and not terminating(old):
            self._later(self._world.lag(3, 30), self._stop, new)
        elif new["spec"]["containers"] != old["spec"]["containers"]:
            self._later(self._world.lag(2, 20), self._resize, new)

    def _later(self, seconds: float, action, pod: Obj, *arguments: object) -> None:
        def if_still_there() -> None:
            now = self._store.get("pods", pod["metadata"]["namespace"], name(pod))
            if now and uid(now) == uid(pod) and (action in (self._stop, self._remove) or not terminating(now)):
                action(now, *arguments)

        self._world.clock.after(seconds, if_still_there)

    def _write(self, pod: Obj, status: Obj) -> None:
        self._store.patch("pods", pod["metadata"]["namespace"], name(pod), {"status": status}, "kubelet", "status")

    def _report(self, pod: Obj, phase: str, state: Obj, ready: bool = False, *more: Obj, **container: object) -> None:
        now, was = self._world.clock.stamp, condition(pod, "Ready")
        since = was["lastTransitionTime"] if was.get("status") == str(ready) else now
        spec = pod["spec"]["containers"][0]
        first = {key: spec[key] for key in ("name", "image", "resources")} | {"restartCount": 0}
        before = (pod["status"].get("containerStatuses") or [first])[0]
        conditions = [
            {"type": "PodScheduled", "status": "True"},
            {"type": "Ready", "status": str(ready), "lastTransitionTime": since},
            *more,
        ]
        containers = [before | {"ready": ready, "state": state} | container]
        status = {"phase": phase, "conditions": conditions, "containerStatuses": containers}
        self._write(pod, status | {"startTime": pod["status"].get("startTime", now)})

    def _ended(self, code: int) -> Obj:
        reason = "Error" if code else "Completed"
        return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": self._world.clock.stamp}}

    def _running(self) -> Obj:
        return {"running": {"startedAt": self._world.clock.stamp}}

    def _start(self, pod: Obj) -> None:
        workload, image = self._world.workload_of(pod), pod["spec"]["containers"][0]["image"]
        doomed = workload is not None and workload.doomed
        if doomed and workload.is_application and labels(pod)["spark-role"] == "executor":
            unschedulable = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
            return self._write(pod, {"conditions": [unschedulable]})
        pod = self._store.bind(pod, "node")
        if workloads.UNPULLABLE in image:
            return self._report(pod, "Pending", {"waiting": {"reason": "ImagePullBackOff"}})
        self._report(pod, "Running", self._running(), workloads.HANGS not in image)
        if workloads.CRASHES in image or (doomed and not workload.is_application):
            self._later(self._world.chance.uniform(1, 20), self.exit, pod, 1)
        elif workloads.EXITS in image:
            self._later(self._world.chance.uniform(1, 20), self.exit, pod, 0)
        return None

    def exit(self, pod: Obj, code: int, recovers: bool = False) -> None:
        """Its container ends. Unless the pod forbids that, it starts again soon, or stays in a crash loop."""
        if phase(pod) != "Running" or terminating(pod):
            return
        self._world.trace.tell(f"the pod {name(pod)} exits with {code}")
        if pod["spec"]["restartPolicy"] == "Never":
            self._report(pod, "Failed" if code else "Succeeded", self._ended(code))
            return
        restarts = pod["status"]["containerStatuses"][0]["restartCount"] + (0 if recovers else 2)
        backoff = {"waiting": {"reason": "CrashLoopBackOff"}}
        self._report(pod, "Running", backoff, lastState=self._ended(code), restartCount=restarts)
        if recovers:
            self._later(10, self._recover, pod)

    def _recover(self, pod: Obj) -> None:
        if not finished(pod):
            restarts = pod["status"]["containerStatuses"][0]["restartCount"] + 1
            self._report(pod, "Running", self._running(), True, restartCount=restarts)

    def lose_node(self, pod: Obj) -> None:
        if phase(pod) == "Running" and not terminating(pod):
            why = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
            self._report(pod, "Failed", self._ended(143), False, why)

    def _stop(self, pod: Obj) -> None:
        """A pod that is deleted passes through a final phase."""
        self._later(self._world.chance.uniform(0, 0.4), self._remove, pod)
        if not finished(pod):
            self._report(pod, "Succeeded", self._ended(0))

    def _remove(self, pod: Obj) -> None:
        with suppress(Refusal):
            self._store.delete("pods", pod["metadata"]["namespace"], name(pod), {"gracePeriodSeconds": 0})

    def _resize(self, pod: Obj) -> None:
        if not pod["status"].get("containerStatuses") or finished(pod):
            return
        wanted, state = pod["spec"]["containers"][0]["resources"], pod["status"]["containerStatuses"][0]["state"]
        if wanted["requests"]["cpu"] == workloads.TOO_MANY_CPUS:
            refusal = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
            self._report(pod, phase(pod), state, is_ready(pod), refusal)
        else:
            self._report(pod, phase(pod), state, is_ready(pod), resources=wanted)
