"""The emergency stop. It must reach the installation that acts, whatever this process takes its home to be."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from podmend.cluster import apply, budget
from podmend.model.budget import PAUSED_IN
from podmend.model.errors import Gone, PodmendError
from podmend.model.objects import annotations
from podmend.model.plan import Event
from podmend.model.reference import LEASE
from podmend.model.report import Pause
from podmend.reconcile.run import Run


def place(namespace: str | None) -> str:
    return f"namespace {namespace}" if namespace else "the whole cluster"


def pause(run: Run, only: str, each_namespace: Callable[[], Iterable[str]]) -> list[str]:
    """Returns the paused namespaces, with "" for the whole cluster."""
    home, given = run.cluster.home, run.cluster.given.home
    try:
        done = [_set(run, home, "", True, only)]
    except Gone:
        # Without a home, each namespace has its own budget, and so its own flag.
        return [_set(run, home, namespace, True, only) for namespace in each_namespace()]
    if given != home:
        # A process that is set up by variables alone may use the given home.
        with suppress(PodmendError):
            _set(run, given, "", True, only)
    return done


def resume(run: Run, only: str) -> tuple[list[str], list[Pause]]:
    """Returns the namespaces whose pause it has ended, with "" for the whole cluster, and the pauses that remain."""
    done, left = [], []
    namespaces = (only,) if only else run.policy.namespaces or ("",)
    for home in dict.fromkeys((run.cluster.home, run.cluster.given.home)):
        for view in budget.read_all(run.api, home, () if run.cluster.installed else namespaces):
            if only and PAUSED_IN + only in annotations(view.lease or {}):
                done.append(_set(run, home, view.namespace, False, only))
            # The flag on a namespace's own budget is that namespace's pause.
            if view.paused and (not only or view.namespace != home):
                done.append(_set(run, home, view.namespace, False, ""))
            left += budget.pauses(budget.read(run.api, home, view.namespace), home)
    return list(dict.fromkeys(done)), list(dict.fromkeys(left))


def _set(run: Run, home: str, namespace: str, paused: bool, only: str) -> str:
    view = budget.set_paused(run.api, home, namespace, paused, only)
    where = only or (view.namespace if view.namespace != home else "")
    reason = "Paused" if paused else "Resumed"
    lease = (view.lease or {}) | {"apiVersion": LEASE.api_version(), "kind": LEASE.kind}
    try:
        apply.announce(run.api, lease, [Event(reason, f"{reason.lower()} in {place(where)}")])
    except PodmendError as error:
        run.cluster.warn(f"no Event records this: {error}")
    return where
