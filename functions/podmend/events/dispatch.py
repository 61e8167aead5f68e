"""Does what an event asks for."""

import threading
import time
from dataclasses import replace

from podmend.cluster.settings import Cluster
from podmend.events import wakes
from podmend.events.parse import Event, Ping, PodEvent, ResourceEvent, Task, Wake, subject_of
from podmend.kinds.registry import ref_of_pod
from podmend.model.errors import Unavailable
from podmend.model.purpose import Jobs, Purpose
from podmend.model.reference import POD
from podmend.reconcile.event import handle
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run, log

# Each holds resources in memory, and a sweep holds whole pages.
_RESOURCES, _SWEEPS = threading.Semaphore(8), threading.Semaphore(2)
_PATIENCE = 30


def dispatch(cluster: Cluster, jobs: Jobs, event: Event) -> Outcome:
    if event.subject is None:
        return Outcome()
    if isinstance(event.subject, Wake):
        return _wake(cluster, jobs, event, event.subject)
    outcome = _in_turn(cluster, jobs, event.id, event.subject)
    if cluster.sink:
        # A sweep always sends its wake, and so makes up for any that was lost.
        send = wakes.send_once if isinstance(event.subject, ResourceEvent | PodEvent) else wakes.send
        send(cluster.sink, event.id, outcome.look_again)
    return outcome


def _wake(cluster: Cluster, jobs: Jobs, event: Event, wake: Wake) -> Outcome:
    """The next wake takes on what fails or isn't reached. The Broker's own backoff would delay the other deadlines."""
    outcome, left, now = Outcome(), dict(wake.due), time.time()
    for target in sorted((each for each in wake.due if wake.due[each] <= now), key=wake.due.__getitem__):
        if time.time() > now + EVENT_SECONDS:
            break
        try:
            done = _in_turn(cluster, jobs, event.id, subject_of(target))
        except Unavailable as error:
            log(event.id, error=str(error))
            continue
        if not any(isinstance(error, Unavailable) for error in done.errors):
            del left[target]
        outcome.merge([replace(done, errors=[])])
    if cluster.sink and not wakes.send(cluster.sink, event.id, outcome.look_again, wake.but(due=left)):
        raise Unavailable("K_SINK didn't take the next wake, so this one must come again")
    return outcome


def _in_turn(cluster: Cluster, jobs: Jobs, event_id: str, task: Task) -> Outcome:
    fans_out = isinstance(task, Ping) and cluster.sink
    places = _RESOURCES if fans_out or isinstance(task, ResourceEvent | PodEvent) else _SWEEPS
    if not places.acquire(timeout=_PATIENCE):
        raise Unavailable("too many events are under way")
    try:
        return _do(replace(Run.start(cluster, EVENT_SECONDS, event_id), jobs=jobs, purpose=Purpose.EVENT), task)
    finally:
        places.release()


def _do(run: Run, task: Task) -> Outcome:
    if isinstance(task, PodEvent):
        in_scope = not run.policy.namespaces or task.namespace in run.policy.namespaces
        pod = run.api.get(POD, task.namespace, task.name) if in_scope else None
        owner = ref_of_pod(pod) if pod else None
        return handle(run, owner) if owner else Outcome()
    if isinstance(task, ResourceEvent):
        return handle(run, task.ref, deleted=task.deleted, executor=task.executor)
    from podmend.events import sweeps  # A start for one resource doesn't pay for this.

    return sweeps.sweep(run.to(Purpose.ACT), task)
