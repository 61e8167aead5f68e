"""The Lease of one resource. It holds the record of its restarts, and this is the only place where that is stored.

It is also a lock, which prevents duplicate work. Preconditions keep a holder that overstays harmless.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from podmend.cluster import machine
from podmend.cluster.api import METADATA_LIST, Api
from podmend.model import earlier_formats
from podmend.model.errors import Conflict, PodmendError, Unreachable
from podmend.model.objects import Obj, dig, name, owner_reference, owners, parse_time, uid, with_annotations
from podmend.model.purpose import Job, Jobs
from podmend.model.record import Record, Restart
from podmend.model.reference import LEASE
from podmend.model.stored import MANAGED

SECONDS = 30
WORK_SECONDS = 20
"""No call starts under the Lease after this, so that even one that times out ends before the Lease does."""
_KEPT = ("name", "namespace", "annotations", "ownerReferences")
MANAGED_SELECTOR = ",".join(f"{key}={value}" for key, value in MANAGED.items())


def name_for(owner: str) -> str:
    return f"podmend-{owner}"


def read(api: Api, resource: Obj) -> Obj | None:
    return api.get(LEASE, resource["metadata"]["namespace"], name_for(uid(resource)))


def of_resources(api: Api, namespace: str) -> Iterator[Obj]:
    """Every resource's Lease, with no more than its record needs."""
    for page in api.pages(LEASE, namespace, MANAGED_SELECTOR, accept=METADATA_LIST):
        for each in page:
            if any(name(each) == name_for(owner["uid"]) for owner in owners(each)):
                yield {"metadata": {key: each["metadata"].get(key) for key in _KEPT}}


def held_for(lease: Obj | None, now: datetime) -> timedelta | None:
    """How long ago the holder took it, if it has one."""
    taken = parse_time(dig(lease, "spec", "renewTime")) if dig(lease, "spec", "holderIdentity") else None
    return now - taken if taken else None


def holder_jobs(lease: Obj | None, now: datetime) -> Jobs | None:
    """The jobs that the holder will look at again. None if the Lease is free, expired or damaged."""
    age, limit = held_for(lease, now), min(dig(lease, "spec", "leaseDurationSeconds") or SECONDS, SECONDS)
    if age is None or not -SECONDS <= age.total_seconds() < limit:
        return None
    named = str(dig(lease, "spec", "holderIdentity")).partition("/")[0].split("+")
    return frozenset(job for job in Job if job in named)


def _write(api: Api, resource: Obj, lease: Obj | None, record: Record, spec: Obj) -> Obj:
    """Raises Conflict unless `lease` is still what is stored. Its UID keeps a PUT from reviving a deleted one."""
    body = lease or {"metadata": {"name": name_for(uid(resource)), "labels": MANAGED}}
    changes = dict.fromkeys(earlier_formats.ON_LEASES) | {Record.key: record.dump() if record.restarts else None}
    body = with_annotations(body, changes) | {"spec": spec}
    body["metadata"]["ownerReferences"] = [owner_reference(resource)]
    return api.replace(LEASE, body) if lease else api.create(LEASE, resource["metadata"]["namespace"], body)


def _held_by(holder: str, now: datetime) -> Obj:
    time = now.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return {"holderIdentity": holder, "leaseDurationSeconds": SECONDS, "acquireTime": time, "renewTime": time}


def store(api: Api, resource: Obj, lease: Obj | None, record: Record) -> Obj:
    """For a Lease that nobody else holds. So no write of the record gets in the way of a release."""
    return _write(api, resource, lease, record, {})


def take(api: Api, resource: Obj, lease: Obj | None, jobs: Jobs, record: Record, starting: Restart | None) -> Obj:
    """The same write records a coming restart, in case the call dies."""
    token = f"{'+'.join(sorted(jobs))}/{machine.token_hex(8)}"
    try:
        coming = record.followed_by(starting) if starting else record
        return _write(api, resource, lease, coming, _held_by(token, api.now))
    except Unreachable:
        # If only the answer was lost, the retry would find the Lease busy and take the work for done.
        with suppress(PodmendError):
            found = read(api.finishing(), resource)
            if found and dig(found, "spec", "holderIdentity") == token:
                release(api, resource, found, record)
        raise


def release(api: Api, resource: Obj, lease: Obj, record: Record) -> Obj | None:
    """None if it has expired and been written since, or went with its resource."""
    with suppress(Conflict):
        return store(api.finishing(), resource, lease, record)
    return None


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
