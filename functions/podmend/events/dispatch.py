"""Does what an event asks for."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from podmend.cluster import budget, metrics
from podmend.cluster.api import METADATA_LIST
from podmend.cluster.settings import Cluster
from podmend.events import sink
from podmend.events.parse import SWEEP_NAMESPACE, Change, Commit, Event, NamespaceSweep, Ping, PodChange
from podmend.git.argocd import scope_of
from podmend.kinds.registry import KINDS, ref_of_pod
from podmend.model.errors import PodmendError, Unavailable
from podmend.model.observation import Job
from podmend.model.reference import POD, WATCHED
from podmend.reconcile import waiters
from podmend.reconcile.run import Outcome, Run, log
from podmend.reconcile.survey import Scope, has_job
from podmend.reconcile.sweep import EVENT_SECONDS, Sweep


def dispatch(cluster: Cluster, jobs: frozenset[Job], event: Event) -> Outcome:
    subject = event.subject
    if subject is None:
        return Outcome()
    run = replace(Run.start(cluster, EVENT_SECONDS, event.id), jobs=jobs, counting=False)
    if isinstance(subject, PodChange):
        in_scope = not run.policy.namespaces or subject.namespace in run.policy.namespaces
        pod = run.api.get(POD, subject.namespace, subject.name) if in_scope else None
        subject = Change(ref) if pod and (ref := ref_of_pod(pod)) else None
    match subject:
        case Change(ref, deleted, executor) if has_job(KINDS[ref.kind], jobs):
            return waiters.reconcile(run, ref, deleted=deleted, executor=executor)
        case Ping() if cluster.sink:
            return _fan_out(run.within(cluster.sweep_seconds))
        case Ping():
            return Sweep(run, seconds=cluster.sweep_seconds).go()
        case NamespaceSweep(namespace=namespace):
            return Sweep(run, Scope((namespace,)), cluster.sweep_seconds).go()
        case Commit(app=app, revision=revision):
            run = replace(run, revision=revision)
            outcome = Sweep(run, scope_of(app), cluster.sweep_seconds, catching_up=False).go()
            if not outcome.results and not outcome.errors:
                log(event.id, message=f"no resource belongs to the application {app}")
            return outcome
    return Outcome()


def _fan_out(run: Run) -> Outcome:
    """One event for each namespace with work in it, which the Broker spreads over replicas."""
    outcome, namespaces = Outcome(), set(run.policy.namespaces)
    for kind, _ in () if namespaces else Scope().lists(run):
        try:
            for page in run.api.pages(WATCHED[kind.name], "", accept=METADATA_LIST):
                namespaces.update(each["metadata"]["namespace"] for each in page)
        except PodmendError as error:
            outcome.errors.append(error)
    try:
        # A namespace whose last resource is gone may still hold a slot.
        if Job.DRIFT in run.jobs and not run.policy.namespaces:
            views = budget.read_all(run.api, run.cluster.home, ("",))
            namespaces.update(ref.namespace for ref in waiters.enrolled(run, views))
    except PodmendError as error:
        outcome.errors.append(error)

    def send(namespace: str) -> bool:
        return 200 <= sink.send(run.cluster.sink, SWEEP_NAMESPACE, {"namespace": namespace}, timeout=60) < 300

    with ThreadPoolExecutor(run.cluster.concurrency) as pool:
        if lost := sum(not sent for sent in pool.map(send, sorted(namespaces))):
            outcome.errors.append(Unavailable(f"K_SINK didn't take {lost} of {len(namespaces)} namespace sweeps"))
    for failure in outcome.errors:
        log(run.event, error=str(failure))
    if not namespaces and not outcome.errors:
        metrics.LAST_SWEEP.set_to_current_time()
    return outcome
