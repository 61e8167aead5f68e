"""The CPU and memory of a pod's containers, which can change while it runs."""

from typing import Literal

from podmend.model.objects import Obj, condition, container_statuses, dig
from podmend.podspec import quantity
from podmend.podspec.leaves import Path

_GROUPS = ("containers", "initContainers")
_SIZES = [(side, resource) for side in ("requests", "limits") for resource in ("cpu", "memory")]


def resized(path: Path) -> tuple[str, str] | None:
    """The container and the resource, if this leaf is a size."""
    if len(path) == 6 and path[1] in _GROUPS and path[3] == "resources" and (path[4], path[5][1:-1]) in _SIZES:
        return path[2][1:-1], path[5][1:-1]
    return None


def containers(pod: Obj) -> dict[str, Obj]:
    return {each["name"]: each for group in _GROUPS for each in pod["spec"].get(group, ())}


def restarts_for(container: Obj, resource: str) -> bool:
    return {"resourceName": resource, "restartPolicy": "RestartContainer"} in container.get("resizePolicy", ())


def patch(pod: Obj, wanted: Obj, changed: set[tuple[str, str]]) -> Obj:
    """Gives the pod those of the wanted pod's sizes. A merge patch replaces a list, so it names every container."""
    targets = containers(wanted)

    def with_sizes(container: Obj) -> Obj:
        resources = dict(container.get("resources", {}))
        for side, resource in _SIZES:
            if (container["name"], resource) in changed:
                amount = dig(targets.get(container["name"]), "resources", side, resource)
                amounts = resources.get(side, {}) | {resource: amount}
                resources[side] = {key: value for key, value in amounts.items() if value is not None}
        return container | {"resources": resources}

    return {"spec": {group: [*map(with_sizes, pod["spec"][group])] for group in _GROUPS if group in pod["spec"]}}


def _by_value(holder: Obj) -> list[str | None]:
    amounts = (dig(holder, "resources", *size) for size in _SIZES)
    return [amount and quantity.spell(amount) for amount in amounts]


def standing(pod: Obj) -> Literal["in effect", "pending", "infeasible"]:
    """What the kubelet says of the sizes in the pod's spec. Before Kubernetes 1.33 it had `status.resize`."""
    pending, wanted = condition(pod, "PodResizePending"), containers(pod)
    # A condition may still be about an earlier resize.
    current = pending.get("observedGeneration") in (None, pod["metadata"].get("generation"))
    if "Infeasible" in (current and pending.get("reason"), dig(pod, "status", "resize")):
        return "infeasible"
    running = (each for each in container_statuses(pod) if not dig(each, "state", "terminated"))
    differs = any(_by_value(each) != _by_value(wanted.get(each["name"], each)) for each in running)
    return "pending" if differs or pending or condition(pod, "PodResizeInProgress") else "in effect"
