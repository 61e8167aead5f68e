"""The state of each namespace as gauges, from this process's latest sweep of it.

Another replica may have swept it since, and this one may have ended. So the recording rules in `infra/alerts.yaml` take
the last scraped figures of whichever process swept a namespace last. They rely on two things here: a label tells
processes apart, even at one address, and a count that has dropped to 0 is still reported, so that its old value is not
the last.
"""

import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from podmend.cluster import metrics
from podmend.decide.progress import changes
from podmend.model.leases import BudgetView
from podmend.model.reference import Ref
from podmend.model.report import Result
from podmend.reconcile.run import Run

KEPT_SECONDS = 900
"""After a namespace's last sweep. The recording rules look back as far."""
_GAUGES = {
    "resources": ("Resources, by their verdicts.", "kind", "drift", "readiness"),
    "oldest_stale_seconds": ("How long the longest-stale pod had been stale at the sweep.",),
    "slots_in_use": ("Slots of the restart budget that the namespace holds.",),
    "slots_failed": ("Those of them whose restart has failed.",),
    "changes": ("Changes that have pods waiting, under way or failed there.", "state"),
    "held": ("Resources whose restart is held, or has failed, by the reason.", "state", "reason"),
    "paused": ("1 while a pause holds the namespace, its own or the cluster's.",),
    "swept_timestamp_seconds": ("When this process last swept the namespace.",),
}
_SWEPT = ("swept_timestamp_seconds",)
Figures = dict[tuple[str, ...], float]
"""By a gauge's name, followed by its own labels."""


class _Fleet(Collector):
    def __init__(self) -> None:
        self._lock, self._process = threading.Lock(), ""
        self._namespaces: dict[str, Figures] = {}

    def inhabited(self) -> list[str]:
        """The namespaces that had a resource at their last sweep."""
        with self._lock:
            return [
                namespace
                for namespace, figures in self._namespaces.items()
                if any(value for (name, *_), value in figures.items() if name == "resources")
            ]

    def update(self, namespace: str, figures: Figures) -> None:
        with self._lock:
            self._process = self._process or secrets.token_hex(4)  # Not at import: the server forks after that.
            zeros = dict.fromkeys(self._namespaces.get(namespace, ()), 0.0)
            self._namespaces[namespace] = zeros | figures | {_SWEPT: time.time()}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"podmend_{name}", about, labels=["process", "namespace", *labels])
            for name, (about, *labels) in _GAUGES.items()
        }
        with self._lock:
            oldest = time.time() - KEPT_SECONDS
            self._namespaces = {key: figures for key, figures in self._namespaces.items() if figures[_SWEPT] > oldest}
            for namespace, figures in self._namespaces.items():
                for (name, *labels), value in figures.items():
                    families[name].add_metric([self._process, namespace, *labels], value)
        yield from families.values()


_FLEET = _Fleet()
metrics.REGISTRY.register(_FLEET)


def publish(
    swept: Sequence[str], results: Mapping[Ref, Result | None], budgets: Sequence[BudgetView], run: Run
) -> None:
    """`swept` is empty for a sweep of every namespace. A resource that the sweep didn't judge counts as Unknown."""
    by_namespace = defaultdict[str, dict[Ref, Result | None]](dict)
    for ref, result in results.items():
        by_namespace[ref.namespace][ref] = result
    for namespace in swept or {*by_namespace, *_FLEET.inhabited()}:
        _FLEET.update(namespace, _figures(namespace, by_namespace[namespace], budgets, run))


def _states(result: Result | None) -> tuple[str, str]:
    if result is None or not (result.drift or result.readiness):
        return "Unknown", "Unknown"
    return result.drift.state if result.drift else "None", result.readiness.state if result.readiness else "Unknown"


def _figures(namespace: str, results: Mapping[Ref, Result | None], budgets: Sequence[BudgetView], run: Run) -> Figures:
    drifts = {str(ref): each.drift for ref, each in results.items() if each and each.drift}
    stale = [drift.since for drift in drifts.values() if drift.since and drift.pending]
    slots = [drifts.get(slot.ref) for view in budgets for slot in view.lists.slots if slot.namespace == namespace]
    covering, now = [view for view in budgets if view.namespace in (run.cluster.home, namespace)], run.api.now
    judged = filter(None, results.values())
    return {
        **Counter(("resources", ref.kind, *_states(each)) for ref, each in results.items()),
        **Counter(("changes", each.state) for each in changes.summary(judged, covering, (namespace,), now)),
        **Counter(
            ("held", each.state, each.reason) for each in drifts.values() if each.reason and each.state != "UpToDate"
        ),
        ("oldest_stale_seconds",): (now - min(stale, default=now)).total_seconds(),
        ("slots_in_use",): len(slots),
        ("slots_failed",): sum(bool(drift and drift.failed) for drift in slots),
        ("paused",): any(view.pauses(namespace) for view in covering),
    }
