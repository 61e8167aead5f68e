"""Stands in for the scheduler and the kubelet. No container runs: a pod's spec decides its status."""

from podmend.cluster.api import Api
from podmend.model.objects import Obj, dig, name, terminating, uid
from podmend.model.reference import POD

BAD_IMAGE = "does-not-exist"
"""An image with this in its name is never pulled."""
NO_SUCH_NODE = {"accelerator": "sold-out"}
"""A pod with this node selector is never scheduled."""


def status(pod: Obj) -> Obj:
    spec = pod["spec"]
    if spec.get("schedulingGates") or NO_SUCH_NODE.items() <= spec.get("nodeSelector", {}).items():
        reason = "SchedulingGated" if spec.get("schedulingGates") else "Unschedulable"
        return {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}
    ready = not any(BAD_IMAGE in container["image"] for container in spec["containers"])
    state = {"running": {}} if ready else {"waiting": {"reason": "ImagePullBackOff"}}
    shared = {"imageID": "", "ready": ready, "restartCount": 0, "state": state}
    return {
        "phase": "Running" if ready else "Pending",
        "conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": str(ready)}],
        "containerStatuses": [
            {key: each[key] for key in ("name", "image", "resources")} | shared for each in spec["containers"]
        ],
    }


def step(api: Api, namespace: str) -> None:
    api = api.acting_as("kubelet")
    for pod in api.find(POD, namespace):
        if terminating(pod) and pod["metadata"].get("deletionGracePeriodSeconds"):
            api.delete(POD, namespace, name(pod), uid(pod), gracePeriodSeconds=0)
        elif not dig(pod, "status", "conditions"):
            api.patch(POD, namespace, name(pod), {"metadata": {"uid": uid(pod)}, "status": status(pod)}, "status")
