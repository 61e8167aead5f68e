"""The state of each namespace as gauges, from this process's latest sweep of it.

Another replica may have swept it since. So each namespace also has the time of its sweep, and the recording rules in
`infra/alerts.yaml` take its figures from the replica with the latest.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from podmend.cluster import metrics
from podmend.model.observation import BudgetView
from podmend.model.reference import Ref
from podmend.model.report import Result
from podmend.reconcile.run import Run

_KEPT_SECONDS = 600
"""A namespace whose last resource has gone gets no sweep of its own any more."""
_GAUGES = {
    "resources": ("Resources, by their verdicts.", "kind", "drift", "readiness"),
    "oldest_stale_seconds": ("How long the longest-stale pod had been stale at the sweep.",),
    "slots_in_use": ("Slots of the restart budget that the namespace holds.",),
    "slots_failed": ("Those of them whose restart has failed.",),
    "paused": ("1 while a pause holds the namespace, its own or the cluster's.",),
    "swept_timestamp_seconds": ("When this process last swept the namespace.",),
}
Figures = dict[tuple[str, ...], float]
"""By a gauge's name, followed by its labels after the namespace."""


class _Fleet(Collector):
    def __init__(self) -> None:
        self.namespaces: dict[str, Figures] = {}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"podmend_{name}", about, labels=["namespace", *labels])
            for name, (about, *labels) in _GAUGES.items()
        }
        for namespace, figures in self.namespaces.copy().items():
            if time.time() - figures["swept_timestamp_seconds",] > _KEPT_SECONDS:
                self.namespaces.pop(namespace, None)
                continue
            for (name, *labels), value in figures.items():
                families[name].add_metric([namespace, *labels], value)
        yield from families.values()


_FLEET = _Fleet()
metrics.REGISTRY.register(_FLEET)


def publish(
    swept: Sequence[str], results: Mapping[Ref, Result | None], budgets: Sequence[BudgetView], run: Run
) -> None:
    """`swept` is empty for a sweep of every namespace. A resource that the sweep didn't judge counts as Unknown."""
    by_namespace: dict[str, dict[Ref, Result | None]] = defaultdict(
        dict, {each: {} for each in swept or _FLEET.namespaces.copy()}
    )
    for ref, result in results.items():
        if not swept or ref.namespace in swept:
            by_namespace[ref.namespace][ref] = result
    for namespace, own in by_namespace.items():
        if own or swept:
            _FLEET.namespaces[namespace] = _figures(namespace, own, budgets, run)
        else:
            _FLEET.namespaces.pop(namespace, None)


def _states(result: Result | None) -> tuple[str, str]:
    if result is None or not (result.drift or result.readiness):
        return "Unknown", "Unknown"
    return result.drift.state if result.drift else "None", result.readiness.state if result.readiness else "Unknown"


def _figures(namespace: str, results: Mapping[Ref, Result | None], budgets: Sequence[BudgetView], run: Run) -> Figures:
    drifts = {str(ref): each.drift for ref, each in results.items() if each and each.drift}
    stale = [drift.since for drift in drifts.values() if drift.since and drift.pending]
    slots = [drifts.get(slot.ref) for view in budgets for slot in view.lists.slots if slot.namespace == namespace]
    covering, now = [view for view in budgets if view.namespace in (run.cluster.home, namespace)], run.api.now
    return {
        **Counter(("resources", ref.kind, *_states(each)) for ref, each in results.items()),
        ("oldest_stale_seconds",): (now - min(stale, default=now)).total_seconds(),
        ("slots_in_use",): len(slots),
        ("slots_failed",): sum(drift is not None and drift.state == "Stuck" for drift in slots),
        ("paused",): any(view.pauses(namespace) for view in covering),
        ("swept_timestamp_seconds",): time.time(),
    }
