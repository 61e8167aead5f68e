"""Why the API server would refuse a replacement or an eviction, in words that quote no value."""

import re
from collections import Counter
from dataclasses import dataclass

from podmend.model.objects import Obj, dig, finished, labels, name, selects
from podmend.podspec import usage
from podmend.podspec.canonical import Reader
from podmend.podspec.ownership import Ownership

_FAULTS = {
    "FieldValueRequired": "is required",
    "FieldValueDuplicate": "is a duplicate",
    "FieldValueNotFound": "refers to nothing",
    "FieldValueNotSupported": "has an unsupported value",
    "FieldValueForbidden": "is forbidden",
    "FieldValueTooLong": "is too long",
}
_BY_THE_SPEC = {
    r"error looking up service account": "spec.serviceAccountName names a service account that doesn't exist",
    r"no PriorityClass with name": "spec.priorityClassName names a class that doesn't exist",
    r"RuntimeClass .* not found": "spec.runtimeClassName names a class that doesn't exist",
    r"violates? PodSecurity \"(\w+)": "it violates the namespace's Pod Security level {}",
}
_BY_THE_CLUSTER = {
    r"exceeded quota: ([\w.-]+)": "it exceeds the quota {}",
    r"failed quota: ([\w.-]+)": "it lacks a request or limit that the quota {} demands",
    r"status unknown for quota: ([\w.-]+)": "the quota {} has no status yet",
    r"(?:minimum|maximum) \S+ usage per|limit to request ratio": "its resources are outside a LimitRange",
    r"is being terminated": "the namespace is being deleted",
}


@dataclass(frozen=True)
class Refusal:
    text: str
    by_the_spec: bool = False
    """The fault lies in the template, whatever admission adds."""
    quota: str = ""


def explain(status: Obj) -> Refusal:
    message = str(status.get("message", ""))
    if webhook := re.search(r'admission webhook "([\w.-]+)"', message):
        return Refusal(f"the admission webhook {webhook[1]} denies it")
    if policy := re.search(r"ValidatingAdmissionPolicy '([\w.-]+)'", message):
        return Refusal(f"the admission policy {policy[1]} denies it")
    if causes := [cause for cause in dig(status, "details", "causes") or () if cause.get("field")]:
        faults = dict.fromkeys(f"{each['field']} {_FAULTS.get(each.get('reason'), 'is invalid')}" for each in causes)
        return Refusal(", ".join(list(faults)[:3]), by_the_spec=True)
    for pattern, text in (_BY_THE_SPEC | _BY_THE_CLUSTER).items():
        if match := re.search(pattern, message):
            quota = match[1] if pattern.startswith("exceeded") else ""
            return Refusal(text.format(*match.groups()), pattern in _BY_THE_SPEC, quota)
    return Refusal(f"the API server refuses it ({status.get('code')} {status.get('reason', 'Forbidden')})")


def tight_quota(quotas: list[Obj], refusal: Obj | None, template: Obj, old: Obj) -> str | None:
    """The name of a quota that the new pod would exceed even once the old one is gone."""
    live = Reader(keep_unknown=False).pod({"spec": old["spec"]})["spec"]
    creator = Ownership.of(old).creator
    injected = {
        container["name"]
        for group in ("containers", "initContainers")
        for container in live.get(group, ())
        if creator and not creator.covers(("spec", group, f"[{container['name']}]"))
    }
    new = usage.with_admission(template["spec"], live, injected)
    # The refusal has the admitted pod's exact figures, but only for the first quota in its way.
    exact = re.search(r"exceeded quota: ([\w.-]+), requested: (\S+), used: ", str(dig(refusal, "message")))
    for quota in quotas:
        needed = dict(usage.usage(new)) if usage.in_scope(quota, new) else {}
        if exact and exact[1] == name(quota):
            needed |= usage.amounts(dict(pair.split("=") for pair in exact[2].split(",")))
        freed = usage.usage(live) if usage.in_scope(quota, live) else Counter[str]()
        if finished(old):
            freed = Counter({"count/pods": freed["count/pods"]})
        used, hard = (usage.amounts(dig(quota, "status", part)) for part in ("used", "hard"))
        if any(
            key in hard and amount and used[key] - freed[key] + amount > hard[key] for key, amount in needed.items()
        ):
            return name(quota)
    return None


def never_allows(budget: Obj) -> str:
    """Why a disruption budget can never allow the eviction of a pod whose owner has no scale, and the fix."""
    spec, expected = budget.get("spec") or {}, dig(budget, "status", "expectedPods") or 0
    least = spec.get("minAvailable")
    computed = any(each.get("reason") != "SyncFailed" for each in dig(budget, "status", "conditions") or ())
    if not isinstance(least, int) and not (computed and expected):
        field = "maxUnavailable" if least is None else "a percentage"
        return f"{field} can't be computed for these pods: use minAvailable with a whole number"
    if spec.get("maxUnavailable") in (0, "0%") or least == "100%":
        return "it demands that every pod stays: use minAvailable, below the number of pods"
    if isinstance(least, int) and 0 < expected <= least:
        return "its minAvailable is not below the number of pods it selects: lower it, or remove the budget"
    return ""


def budgets_over(pod: Obj, budgets: list[Obj]) -> list[Obj]:
    return [budget for budget in budgets if selects(dig(budget, "spec", "selector"), labels(pod))]


def disruption_hold(pod: Obj, budgets: list[Obj]) -> str:
    over = budgets_over(pod, budgets)
    if len(over) > 1:
        names = " and ".join(sorted(map(name, over)))
        return f"the disruption budgets {names} can never allow it, since a pod may have only one: narrow a selector"
    if not over:
        return "a disruption budget holds it"
    if never := never_allows(over[0]):
        return f"the disruption budget {name(over[0])} can never allow it; {never}"
    return f"the disruption budget {name(over[0])} holds it"
