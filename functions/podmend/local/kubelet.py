"""Stands in for the scheduler and the kubelet. No container runs: a pod's spec decides its status.

A pod is bound to a node, so deleting it takes time. One step gives it a final phase, and the next removes it.
"""

from datetime import datetime, timedelta

from podmend.cluster.api import Api, Call
from podmend.model.objects import (
    Obj,
    condition,
    created,
    dig,
    finished,
    format_time,
    generation,
    is_ready,
    name,
    terminating,
    uid,
)
from podmend.model.reference import POD

BAD_IMAGE = "does-not-exist"
"""An image with this in its name is never pulled."""
CRASHING_IMAGE = "crashes"
"""One with this becomes ready, and exits with 1 two seconds later."""
SLOW_IMAGE = "ignores-sigterm"
"""One with this runs to the end of its grace period."""
MOST_CPUS = 64
"""A resize to this many CPUs is infeasible."""
NO_SUCH_NODE = {"accelerator": "sold-out"}
"""A pod with this node selector is never scheduled."""


def _runs(pod: Obj, image: str) -> bool:
    return any(image in container["image"] for container in pod["spec"]["containers"])


def _unscheduled(pod: Obj) -> str:
    if pod["spec"].get("schedulingGates"):
        return "SchedulingGated"
    return "Unschedulable" if NO_SUCH_NODE.items() <= pod["spec"].get("nodeSelector", {}).items() else ""


def _status(pod: Obj, phase: str, state: Obj, **container: object) -> Obj:
    ready = "running" in state
    shared = {"imageID": "", "ready": ready, "restartCount": 0, "state": state, **container}
    return {
        "phase": phase,
        "podIP": "127.0.0.1",
        "conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": str(ready)}],
        "containerStatuses": [
            {key: each[key] for key in ("name", "image", "resources")} | shared for each in pod["spec"]["containers"]
        ],
    }


def status(pod: Obj, now: datetime | None = None) -> Obj:
    """The first status of a new pod."""
    if reason := _unscheduled(pod):
        return {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}
    if _runs(pod, BAD_IMAGE):
        return _status(pod, "Pending", {"waiting": {"reason": "ImagePullBackOff"}})
    return _status(pod, "Running", {"running": {"startedAt": format_time(now)} if now else {}})


def _exit(code: int, at: datetime) -> Obj:
    return {"terminated": {"exitCode": code, "finishedAt": format_time(at)}}


def _write(api: Api, pod: Obj, new: Obj) -> None:
    body = {"metadata": {"uid": uid(pod)}, "status": new}
    api.acting_as("kubelet").patch(POD, pod["metadata"]["namespace"], name(pod), body, "status")


def crash(api: Api, pod: Obj, at: datetime, *, recovers: bool = False) -> None:
    """Its containers exit with 1. Unless the pod forbids that, they start again: at once, or after a backoff."""
    if pod["spec"]["restartPolicy"] == "Never":
        return _write(api, pod, _status(pod, "Failed", _exit(1, at)))
    state: Obj = {"running": {}} if recovers else {"waiting": {"reason": "CrashLoopBackOff"}}
    before = pod["status"]["containerStatuses"][0]
    restarts = before["restartCount"] + recovers + ("waiting" in before["state"])
    return _write(api, pod, _status(pod, "Running", state, lastState=_exit(1, at), restartCount=restarts))


def fail(api: Api, pod: Obj, reason: str = "Evicted") -> None:
    """The node ends the pod, and leaves the object."""
    _write(api, pod, _status(pod, "Failed", _exit(137, api.now)) | {"reason": reason})


def _start(api: Api, pod: Obj) -> None:
    if not _unscheduled(pod) and not pod["spec"].get("nodeName"):
        binding = {"metadata": {"name": name(pod), "uid": uid(pod)}, "target": {"kind": "Node", "name": "node"}}
        api.call(Call("create", POD, pod["metadata"]["namespace"], name(pod), "binding", body=binding))
    _write(api, pod, status(pod, api.now))


def _stop(api: Api, pod: Obj) -> None:
    if finished(pod):
        api.delete(POD, pod["metadata"]["namespace"], name(pod), uid(pod), gracePeriodSeconds=0)
    elif not _runs(pod, SLOW_IMAGE):
        _write(api, pod, _status(pod, "Succeeded", _exit(0, api.now)))
    elif format_time(api.now) >= pod["metadata"]["deletionTimestamp"]:
        _write(api, pod, _status(pod, "Failed", _exit(137, api.now)))


def _resize(api: Api, pod: Obj) -> None:
    """Reports the sizes in the spec as in effect, unless they can never fit."""
    wanted, status = {each["name"]: each["resources"] for each in pod["spec"]["containers"]}, pod["status"]
    containers = [each | {"resources": wanted[each["name"]]} for each in status.get("containerStatuses", ())]
    conditions = [each for each in status["conditions"] if each["type"] != "PodResizePending"]
    refusal = condition(pod, "PodResizePending")
    if any(dig(each, "requests", "cpu") == str(MOST_CPUS) for each in wanted.values()):
        if refusal.get("observedGeneration") != generation(pod):
            refusal = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
            _write(api, pod, {"conditions": [*conditions, refusal | {"observedGeneration": generation(pod)}]})
    elif refusal or any(
        each.get("resources", {}) != wanted[each["name"]] for each in status.get("containerStatuses", ())
    ):
        _write(api, pod, {"containerStatuses": containers, "conditions": conditions})


def step(api: Api, namespace: str) -> None:
    for pod in api.find(POD, namespace):
        if terminating(pod):
            if pod["metadata"].get("deletionGracePeriodSeconds"):
                _stop(api, pod)
        elif not dig(pod, "status", "conditions"):
            _start(api, pod)
        elif _runs(pod, CRASHING_IMAGE) and is_ready(pod) and api.now - created(pod) >= timedelta(seconds=2):
            crash(api, pod, api.now)
        elif is_ready(pod) and generation(pod) > 1:
            _resize(api, pod)
