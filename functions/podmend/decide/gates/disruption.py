"""Why a PodDisruptionBudget holds an eviction, and whether it always will."""

from podmend.model.objects import Obj, dig, is_ready, labels, name, selects


def _never_allows(budget: Obj) -> str:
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


def _over(pod: Obj, budgets: list[Obj]) -> list[Obj]:
    return [budget for budget in budgets if selects(dig(budget, "spec", "selector"), labels(pod))]


def deadlock(pod: Obj, budgets: list[Obj]) -> str:
    """Why these budgets will never allow this pod's eviction, if they won't."""
    over = _over(pod, budgets)
    if len(over) > 1:
        names = " and ".join(sorted(map(name, over)))
        return f"the disruption budgets {names} can never allow it, since a pod may have only one: narrow a selector"
    never = over and _never_allows(over[0])
    return f"the disruption budget {name(over[0])} can never allow it; {never}" if never else ""


def explain(pod: Obj, budgets: list[Obj]) -> str:
    over = _over(pod, budgets)
    if not over:
        return "a disruption budget holds it"
    if len(over) == 1 and not is_ready(pod) and dig(over[0], "spec", "unhealthyPodEvictionPolicy") != "AlwaysAllow":
        return (
            f"the disruption budget {name(over[0])} keeps even an unready pod while too few are ready: "
            "set its spec.unhealthyPodEvictionPolicy to AlwaysAllow"
        )
    return deadlock(pod, budgets) or f"the disruption budget {name(over[0])} holds it"
