"""What a pod costs against a ResourceQuota."""

from collections import Counter
from decimal import Decimal

from podmend.model.objects import Obj, dig, satisfies
from podmend.podspec import quantity


def _amounts(holder: Obj, side: str) -> Counter[str]:
    found = dig(holder, "resources", side) or {}
    return Counter({name: _milli(amount) for name, amount in found.items()})


def _milli(amount: object) -> int:
    return int(Decimal(quantity.spell(amount, "1e-3")) * 1000)


def of_containers(spec: Obj, side: str) -> Counter[str]:
    """In thousandths, the most that the containers need at one time."""
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers", ()):
        peak |= sidecars + _amounts(container, side)
        if container.get("restartPolicy") == "Always":
            sidecars += _amounts(container, side)
    return sum((_amounts(container, side) for container in spec.get("containers", ())), sidecars) | peak


def _total(spec: Obj, side: str) -> Counter[str]:
    total = Counter(dict(of_containers(spec, side)) | dict(_amounts(spec, side)))
    overhead = {name: _milli(amount) for name, amount in spec.get("overhead", {}).items()}
    return total + Counter({name: amount for name, amount in overhead.items() if side == "requests" or name in total})


def usage(spec: Obj) -> Counter[str]:
    """In thousandths, under each name that a quota may use."""
    found = Counter({"pods": 1000, "count/pods": 1000}) + _total(spec, "requests")
    for side in ("requests", "limits"):
        found.update({f"{side}.{name}": amount for name, amount in _total(spec, side).items()})
    return found


def amounts(listed: Obj | None) -> Counter[str]:
    return Counter({name: _milli(amount) for name, amount in (listed or {}).items()})


def in_scope(quota: Obj, spec: Obj) -> bool:
    terms = [{"scopeName": scope, "operator": "Exists"} for scope in dig(quota, "spec", "scopes") or ()]
    terms += dig(quota, "spec", "scopeSelector", "matchExpressions") or ()
    best_effort = not usage(spec).keys() & {"requests.cpu", "requests.memory", "limits.cpu", "limits.memory"}
    affinity = str(spec.get("affinity"))
    facts = {
        "Terminating": "activeDeadlineSeconds" in spec,
        "NotTerminating": "activeDeadlineSeconds" not in spec,
        "BestEffort": best_effort,
        "NotBestEffort": not best_effort,
        "CrossNamespacePodAffinity": "'namespaces'" in affinity or "'namespaceSelector'" in affinity,
    }
    return all(
        satisfies(term["operator"], spec.get("priorityClassName"), term.get("values") or [])
        if term["scopeName"] == "PriorityClass"
        else facts.get(term["scopeName"], False)
        for term in terms
    )


def with_admission(template: Obj, live: Obj, injected: set[str]) -> Obj:
    """An estimate of the admitted pod where no dry run shows it: the live pod's sidecars and defaults carry over."""
    estimate = template | {
        key: live[key] for key in ("overhead", "priorityClassName") if key not in template and key in live
    }
    for group in ("containers", "initContainers"):
        running = {container.get("name"): container for container in live.get(group, ())}
        estimate[group] = [container for name, container in running.items() if name in injected]
        for container in template.get(group, ()):
            old, new = dig(running.get(container.get("name")), "resources") or {}, container.get("resources", {})
            merged = {side: old.get(side, {}) | new.get(side, {}) for side in ("requests", "limits")}
            estimate[group].append(container | {"resources": merged})
    return estimate
