"""The events that are about many resources: sweeps and commits."""

from dataclasses import replace

from podmend.argocd.tracking import scope_of
from podmend.cluster import budget, machine, metrics
from podmend.cluster.api import METADATA_LIST
from podmend.events import sink
from podmend.events.parse import SWEEP_NAMESPACE, Commit, NamespaceSweep, Ping
from podmend.model.errors import PodmendError, Unavailable
from podmend.model.text import some
from podmend.reconcile import slots
from podmend.reconcile.fleet.scope import Scope
from podmend.reconcile.fleet.sweep import Sweep
from podmend.reconcile.run import Outcome, Run, log


def sweep(run: Run, subject: Ping | NamespaceSweep | Commit) -> Outcome:
    seconds = run.cluster.sweep_seconds
    if isinstance(subject, Ping):
        return _fan_out(run.within(seconds)) if run.cluster.sink else Sweep(run, seconds=seconds).go()
    if isinstance(subject, NamespaceSweep):
        return Sweep(run, Scope((subject.namespace,)), seconds).go()
    outcome = Sweep(replace(run, commit=subject.revision), scope_of(subject.app), seconds).go()
    if not outcome.results and not outcome.errors:
        log(run.event, message=f"no resource belongs to the application {subject.app}")
    return outcome


def _fan_out(run: Run) -> Outcome:
    """One event for each namespace with work in it, which the Broker spreads over replicas."""
    outcome, namespaces = Outcome(), set(run.policy.namespaces)
    for kind, _ in () if namespaces else Scope().lists(run):
        try:
            for page in run.api.pages(kind.type, "", accept=METADATA_LIST):
                namespaces.update(each["metadata"]["namespace"] for each in page)
        except PodmendError as error:
            outcome.errors.append(error)
    try:
        # A namespace whose last resource is gone may still hold a slot.
        if run.follows_restarts() and not run.policy.namespaces:
            views = budget.read_all(run.api, run.cluster.home, ("",))
            claims = (claim for view in views for claim in (*view.lists.slots, *view.lists.waiters))
            namespaces.update(ref.namespace for ref in map(slots.ref_of, claims) if ref)
    except PodmendError as error:
        outcome.errors.append(error)

    def send(namespace: str) -> bool:
        data = {"namespace": namespace}
        return any(200 <= sink.send(run.cluster.sink, SWEEP_NAMESPACE, data, timeout=60)[0] < 300 for _ in range(2))

    with machine.Pool(run.cluster.concurrency) as pool:
        sent = dict(zip(sorted(namespaces), pool.map(send, sorted(namespaces)), strict=True))
    if lost := [namespace for namespace, taken in sent.items() if not taken]:
        outcome.errors.append(Unavailable(f"K_SINK didn't take the sweeps of {some(lost)}"))
    for failure in outcome.errors:
        log(run.event, error=str(failure))
    if not namespaces and not outcome.errors:
        metrics.LAST_SWEEP.set_to_current_time()
    if any(sent.values()):
        # A 503 would bring this ping back, and repeat the sweeps that were taken. The next ping covers the rest.
        outcome.errors = [error for error in outcome.errors if not isinstance(error, Unavailable)]
    return outcome
