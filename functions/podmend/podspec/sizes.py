"""The CPU and memory of a pod's containers, which can change while it runs."""

from decimal import Decimal
from typing import Literal

from podmend.model.objects import Obj, condition, container_statuses, dig
from podmend.podspec import quantity, usage
from podmend.podspec.leaves import Path

_GROUPS = ("containers", "initContainers")
_UNLIMITED = Decimal("Infinity")
_AFTER_ONE_RESIZE = 2
"""A pod's generation."""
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
    """A kubelet rounds up, to whole bytes and to thousandths of a CPU."""
    amounts = ((resource, dig(holder, "resources", side, resource)) for side, resource in _SIZES)
    return [amount and quantity.spell(amount, "1" if resource == "memory" else "1e-3") for resource, amount in amounts]


def _memory_limit(spec: Obj) -> Decimal:
    """A pod has one only if it names it, or if each of its containers does."""
    if own := dig(spec, "resources", "limits", "memory"):
        return quantity.parse(own)
    if all(dig(each, "resources", "limits", "memory") for each in containers({"spec": spec}).values()):
        return Decimal(usage.of_containers(spec, "limits")["memory"]) / 1000
    return _UNLIMITED


def outgrown_volume(pod: Obj, resize: Obj) -> str:
    """The name of an `emptyDir` in memory that a new pod of the new size would get in another size.

    A kubelet sizes it once, to the lesser of its `sizeLimit` and the pod's memory limit.
    """
    limits = [_memory_limit(spec) for spec in (pod["spec"], pod["spec"] | resize["spec"])]
    for volume in pod["spec"].get("volumes", ()):
        if dig(volume, "emptyDir", "medium") == "Memory":
            most = quantity.parse(volume["emptyDir"].get("sizeLimit") or 0) or _UNLIMITED
            if len({min(most, limit) for limit in limits}) > 1:
                return str(volume["name"])
    return ""


def standing(pod: Obj) -> Literal["in effect", "pending", "infeasible"]:
    """What the kubelet says of the sizes in the pod's spec. Before Kubernetes 1.33 it had `status.resize`."""
    pending, wanted = condition(pod, "PodResizePending"), containers(pod)
    running = (each for each in container_statuses(pod) if not dig(each, "state", "terminated"))
    differs = any(_by_value(each) != _by_value(wanted.get(each["name"], each)) for each in running)
    # The condition may still be about an earlier resize. Before 1.34 it names no generation, and so can be believed
    # only of a pod's first resize.
    current = pending.get("observedGeneration", _AFTER_ONE_RESIZE) >= pod["metadata"].get("generation", 1)
    if differs and "Infeasible" in (current and pending.get("reason"), dig(pod, "status", "resize")):
        return "infeasible"
    return "pending" if differs or pending or condition(pod, "PodResizeInProgress") else "in effect"
