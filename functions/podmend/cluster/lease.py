"""The Lease of one resource. It prevents duplicate work; preconditions keep a holder that overstays harmless."""

import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from podmend.cluster.api import Api
from podmend.cluster.shared_lease import LABELS
from podmend.model.errors import Conflict, PodmendError, Unreachable
from podmend.model.objects import Obj, annotations, dig, owner_reference, parse_time, uid
from podmend.model.observation import ALL_JOBS, Job, LeaseView
from podmend.model.reference import LEASE
from podmend.model.stored import History

SECONDS = 30
WORK_SECONDS = 10
_NO_JOB = "books"


def _name(resource: Obj) -> str:
    return f"podmend-{uid(resource)}"


def read(api: Api, resource: Obj) -> LeaseView:
    lease = api.get(LEASE, resource["metadata"]["namespace"], _name(resource))
    return LeaseView(History.read(lease), lease)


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
    notes = {key: text for key, text in annotations(lease).items() if key != History.key}
    if history.attempts:
        notes[History.key] = history.dump()
    # The metadata keeps the UID and resourceVersion, so a PUT neither overwrites a newer holder nor revives the Lease.
    return lease | {"metadata": lease["metadata"] | {"annotations": notes}, "spec": spec}


def take(api: Api, resource: Obj, seen: LeaseView, history: History, jobs: frozenset[Job]) -> Obj:
    """Raises Conflict if anyone has written the Lease since it was `seen`."""
    namespace, token = resource["metadata"]["namespace"], f"{'+'.join(sorted(jobs)) or _NO_JOB}/{secrets.token_hex(8)}"
    now = api.now.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": token, "leaseDurationSeconds": SECONDS, "acquireTime": now, "renewTime": now}
    body = _with(seen.lease or {"metadata": {"name": _name(resource), "labels": LABELS}}, history, spec)
    body["metadata"]["ownerReferences"] = [owner_reference(resource)]
    try:
        return api.replace(LEASE, body) if seen.lease else api.create(LEASE, namespace, body)
    except Unreachable:
        # If only the answer was lost, the retry would find the Lease busy and take the work for done.
        with suppress(PodmendError):
            if (lease := read(api, resource).lease) and dig(lease, "spec", "holderIdentity") == token:
                release(api, lease, seen.history)
        raise


def release(api: Api, lease: Obj, history: History) -> None:
    with suppress(Conflict):  # It expired and has a new holder, or went with its resource.
        api.within(WORK_SECONDS).replace(LEASE, _with(lease, history, {}))
