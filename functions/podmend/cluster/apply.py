"""Makes the writes of a plan. Each is conditional, and raises Conflict if its condition fails."""

from collections.abc import Iterable
from contextlib import suppress

from podmend.cluster import machine
from podmend.cluster.api import Api, Call
from podmend.model.errors import Conflict
from podmend.model.objects import Obj, format_time, name, owner_reference, uid
from podmend.model.plan import Event, Patch, PutLease
from podmend.model.reference import EVENT, LEASE, POD
from podmend.model.stored import MANAGER
from podmend.model.text import printable
from podmend.podspec.leaves import digest

_LONGEST_MESSAGE = 1000


def write(api: Api, namespace: str, change: Patch | PutLease, versions: dict[str, str]) -> None:
    """`versions` holds, by UID, the resourceVersions that earlier writes of the same plan made. This one is added."""
    if isinstance(change, PutLease):
        api.replace(LEASE, change.body) if uid(change.body) else api.create(LEASE, namespace, change.body)
        return
    condition = {"uid": change.uid, "resourceVersion": versions.get(change.uid, change.version)}
    body = change.body | {"metadata": change.body.get("metadata", {}) | condition}
    versions[change.uid] = api.patch(change.type, namespace, change.name, body, change.subresource)["metadata"][
        "resourceVersion"
    ]


def evict(api: Api, namespace: str, pod: str, uid: str, *, dry_run: bool = False) -> None:
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod, "namespace": namespace},
        "deleteOptions": {"preconditions": {"uid": uid}} | ({"dryRun": ["All"]} if dry_run else {}),
    }
    api.call(Call("create", POD, namespace, pod, "eviction", {"dryRun": dry_run and "All"}, body))


def announce(api: Api, resource: Obj, events: Iterable[Event], commit: str = "") -> None:
    namespace, now = resource["metadata"]["namespace"], format_time(api.now)
    for event in events:
        suffix = digest(event.message, uid(resource)) if event.once else machine.token_hex(8)
        body = {
            "metadata": {"name": f"{name(resource)[:200].rstrip('.-')}.{suffix}"},
            "involvedObject": owner_reference(resource) | {"namespace": namespace},
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": printable(event.message[:_LONGEST_MESSAGE]) + (f" (revision {commit})" if commit else ""),
            "source": {"component": MANAGER},
            "reportingComponent": MANAGER,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with suppress(Conflict):
            api.create(EVENT, namespace, body)
