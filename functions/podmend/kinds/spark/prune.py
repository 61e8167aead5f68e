"""Which entries of `status.executorState` to remove."""

from collections import Counter
from collections.abc import Collection

from podmend.kinds.spark.facts import executor_number
from podmend.kinds.spark.status import GONE, entries
from podmend.model.objects import Obj, dig


def may_be_due(app: Obj, keep: int) -> bool:
    """From the status alone, so that a small map costs no list of pods."""
    states = entries(app)
    return len(states) >= max(2 * keep, 1) and bool(prunable(app, (), keep))


def prunable(app: Obj, pod_names: Collection[str], keep: int) -> list[str]:
    states = entries(app)
    gone = [name for name, state in states.items() if state in GONE and name not in pod_names]
    if len(gone) < 2 * keep:
        return []
    # Argo CD's health check needs the map, and the operator's next write drops an empty one.
    kept = keep or int(len(gone) == len(states))
    doomed = sorted(gone, key=lambda name: (executor_number(name), name), reverse=True)[kept:]
    # Kueue counts RUNNING and COMPLETED entries against `instances`. Argo CD counts RUNNING ones, which all stay.
    counts, wanted = Counter(states.values()), dig(app, "spec", "executor", "instances") or 0
    completed = [name for name in doomed if states[name] == "COMPLETED"]
    counted = counts["RUNNING"] + counts["COMPLETED"]
    if counted >= wanted:
        spared = set(completed[: max(wanted - (counted - len(completed)), 0)])
        doomed = [name for name in doomed if name not in spared]
        if spared and len(doomed) < keep:
            return []  # Otherwise each executor that ends would cost a write.
    return doomed
