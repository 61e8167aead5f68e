"""The Lease of one resource. It prevents duplicate work; preconditions keep a holder that overstays harmless."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from podmend.cluster import machine
from podmend.cluster.api import Api
from podmend.model.errors import Conflict, PodmendError, Unreachable
from podmend.model.leases import LeaseView
from podmend.model.objects import Obj, dig, owner_reference, parse_time, uid, with_annotations
from podmend.model.observation import ALL_JOBS, Job
from podmend.model.plan import StartRestart
from podmend.model.reference import LEASE
from podmend.model.stored import MANAGED, History, Restart

SECONDS = 30
WORK_SECONDS = 20
"""No call starts under the Lease after this, so that even one that times out ends before the Lease does."""
_NO_JOB = "books"
"""Stands for the jobs in the name of a holder that has none. Earlier releases read this word."""


def _name(owner: str) -> str:
    return f"podmend-{owner}"


def read(api: Api, resource: Obj) -> LeaseView:
    return read_by_uid(api, resource["metadata"]["namespace"], uid(resource))


def read_by_uid(api: Api, namespace: str, owner: str) -> LeaseView:
    lease = api.get(LEASE, namespace, _name(owner))
    return LeaseView(History.read(lease), Restart.read(lease), lease)


def held_for(lease: Obj | None, now: datetime) -> timedelta | None:
    """How long ago the holder took it, if it has one."""
    taken = parse_time(dig(lease, "spec", "renewTime")) if dig(lease, "spec", "holderIdentity") else None
    return now - taken if taken else None


def holder_jobs(lease: Obj | None, now: datetime) -> frozenset[Job] | None:
    """The jobs that the holder will look at again. None if the Lease is free, expired or damaged."""
    age, limit = held_for(lease, now), min(dig(lease, "spec", "leaseDurationSeconds") or SECONDS, SECONDS)
    if age is None or not -SECONDS <= age.total_seconds() < limit:
        return None
    named = str(dig(lease, "spec", "holderIdentity")).partition("/")[0].split("+")
    return frozenset() if named == [_NO_JOB] else frozenset(job for job in Job if job in named) or ALL_JOBS


def _with(lease: Obj, history: History, spec: Obj) -> Obj:
    # The metadata keeps the UID and resourceVersion, so a PUT neither overwrites a newer holder nor revives the Lease.
    return with_annotations(lease, history.annotations()) | {"spec": spec}


def _held_by(holder: str, now: datetime) -> Obj:
    time = now.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"holderIdentity": holder, "leaseDurationSeconds": SECONDS, "acquireTime": time, "renewTime": time}


def take(api: Api, resource: Obj, view: LeaseView, jobs: frozenset[Job], start: StartRestart | None = None) -> Obj:
    """Raises Conflict if anyone has written the Lease since `view` was read. It also records a coming restart."""
    namespace, token = resource["metadata"]["namespace"], f"{'+'.join(sorted(jobs)) or _NO_JOB}/{machine.token_hex(8)}"
    body = view.lease or {"metadata": {"name": _name(uid(resource)), "labels": MANAGED}}
    if start:
        body = with_annotations(body, {Restart.key: start.restart.dump()})
    body = _with(body, start.history if start else view.history, _held_by(token, api.now))
    body["metadata"]["ownerReferences"] = [owner_reference(resource)]
    try:
        return api.replace(LEASE, body) if view.lease else api.create(LEASE, namespace, body)
    except Unreachable:
        # If only the answer was lost, the retry would find the Lease busy and take the work for done.
        with suppress(PodmendError):
            if (lease := read(api.finishing(), resource).lease) and dig(lease, "spec", "holderIdentity") == token:
                release(api, lease, view.history)
        raise


def release(api: Api, lease: Obj, history: History) -> None:
    with suppress(Conflict):  # It expired and has a new holder, or went with its resource.
        api.finishing().replace(LEASE, _with(lease, history, {}))


def lead(api: Api, namespace: str, name: str, identity: str, *, resign: bool = False) -> bool:
    """Takes, renews or gives up a Lease that stands for no resource. False if another holds it."""
    lease = api.get(LEASE, namespace, name)
    if dig(lease, "spec", "holderIdentity") != identity and holder_jobs(lease, api.now) is not None:
        return False
    spec = {} if resign else _held_by(identity, api.now)
    if lease:
        api.replace(LEASE, lease | {"spec": spec})
    else:
        api.create(LEASE, namespace, {"metadata": {"name": name, "labels": MANAGED}, "spec": spec})
    return True
