"""Makes the writes of a decision. Each is conditional, and raises Conflict if its condition fails."""

import secrets
from collections.abc import Iterable

from podmend.cluster.api import Api, Call
from podmend.model.decision import Notice, Patch
from podmend.model.objects import Obj, format_time, name, owner_reference
from podmend.model.reference import EVENT, POD
from podmend.model.stored import MANAGER

_LONGEST_MESSAGE = 1000


def patch(api: Api, namespace: str, change: Patch, version: str = "") -> Obj:
    """`version` is the object's resourceVersion after an earlier write of the same decision."""
    condition = {"uid": change.uid, "resourceVersion": version or change.version}
    body = change.body | {"metadata": change.body.get("metadata", {}) | condition}
    return api.patch(change.type, namespace, change.name, body, change.subresource)


def evict(api: Api, namespace: str, pod: str, uid: str, *, dry_run: bool = False) -> None:
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod, "namespace": namespace},
        "deleteOptions": {"preconditions": {"uid": uid}} | ({"dryRun": ["All"]} if dry_run else {}),
    }
    api.call(Call("create", POD, namespace, pod, "eviction", {"dryRun": dry_run and "All"}, body))


def announce(api: Api, resource: Obj, notices: Iterable[Notice], revision: str = "") -> None:
    namespace, now = resource["metadata"]["namespace"], format_time(api.now)
    for notice in notices:
        event = {
            "metadata": {"name": f"{name(resource)[:200].rstrip('.-')}.{secrets.token_hex(8)}"},
            "involvedObject": owner_reference(resource) | {"namespace": namespace},
            "type": "Warning" if notice.warning else "Normal",
            "reason": notice.reason,
            "message": notice.message[:_LONGEST_MESSAGE] + (f" (revision {revision})" if revision else ""),
            "source": {"component": MANAGER},
            "reportingComponent": MANAGER,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        api.create(EVENT, namespace, event)
