"""Does what an event asks for."""

import threading
from dataclasses import replace

from podmend.cluster.settings import Cluster
from podmend.events.parse import Event, Ping, PodEvent, ResourceEvent
from podmend.kinds.registry import ref_of_pod
from podmend.model.errors import Unavailable
from podmend.model.purpose import Jobs, Purpose
from podmend.model.reference import POD
from podmend.reconcile.event import handle
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run

# Each holds resources in memory, and a sweep holds whole pages.
_RESOURCES, _SWEEPS = threading.Semaphore(8), threading.Semaphore(2)
_PATIENCE = 30


def dispatch(cluster: Cluster, jobs: Jobs, event: Event) -> Outcome:
    if event.subject is None:
        return Outcome()
    fans_out = isinstance(event.subject, Ping) and cluster.sink
    places = _RESOURCES if fans_out or isinstance(event.subject, ResourceEvent | PodEvent) else _SWEEPS
    if not places.acquire(timeout=_PATIENCE):
        raise Unavailable("too many events are under way")
    try:
        return _dispatch(cluster, jobs, event)
    finally:
        places.release()


def _dispatch(cluster: Cluster, jobs: Jobs, event: Event) -> Outcome:
    subject = event.subject
    run = replace(Run.start(cluster, EVENT_SECONDS, event.id), jobs=jobs, purpose=Purpose.EVENT)
    if isinstance(subject, PodEvent):
        in_scope = not run.policy.namespaces or subject.namespace in run.policy.namespaces
        pod = run.api.get(POD, subject.namespace, subject.name) if in_scope else None
        owner = ref_of_pod(pod) if pod else None
        subject = ResourceEvent(owner) if owner else None
    if isinstance(subject, ResourceEvent):
        return handle(run, subject.ref, deleted=subject.deleted, executor=subject.executor)
    if subject is None:
        return Outcome()
    from podmend.events import sweeps  # A start for one resource doesn't pay for this.

    return sweeps.sweep(run.to(Purpose.ACT), subject)
