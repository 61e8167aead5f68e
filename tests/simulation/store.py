"""The objects of the API server in memory, and its rules for writing them. None is ever changed in place."""

import itertools
from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta

from podmend.local import types
from podmend.model import reference
from podmend.model.objects import Obj, dig, finished, format_time, is_ready, labels, name, phase, selects, terminating
from tests.simulation import fields
from tests.simulation.clock import Clock

_BUILT_IN = [each for each in vars(reference).values() if isinstance(each, reference.ResourceType)]
TYPES = {
    each.plural: each
    for each in (
        *_BUILT_IN,
        types.VOLUME_CLAIM,
        types.SANDBOX,
        types.SPARK_CONNECT,
        types.SPARK_APP,
        types.SANDBOX_CLAIM,
        types.WARM_POOL,
        types.SANDBOX_TEMPLATE,
    )
}
_SET_BY_THE_SERVER = ("uid", "creationTimestamp", "generation", "deletionTimestamp", "deletionGracePeriodSeconds")


class Refusal(Exception):
    def __init__(self, code: int, reason: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.status = {"kind": "Status", "code": code, "reason": reason, "message": message, "details": details}


class Store:
    def __init__(self, clock: Clock) -> None:
        self.clock, self.version = clock, 0
        self.watchers: list[Callable[[str, Obj | None, Obj | None], None]] = []
        """Each is told the plural, and the object before and after a write."""
        self._objects: dict[str, dict[tuple[str, str], Obj]] = defaultdict(dict)
        self.texts: dict[tuple[str, bool], tuple[Obj, bytes]] = {}
        """For the server: each object as it last sent it."""
        self._uids = itertools.count(1)

    def get(self, plural: str, namespace: str, called: str) -> Obj | None:
        return self._objects[plural].get((namespace, called))

    def need(self, plural: str, namespace: str, called: str) -> Obj:
        if (found := self.get(plural, namespace, called)) is None:
            raise Refusal(404, "NotFound", f'{plural} "{called}" not found', name=called, kind=plural)
        return found

    def list(self, plural: str, namespace: str = "") -> list[Obj]:
        objects = self._objects[plural]
        return [objects[key] for key in sorted(key for key in objects if namespace in ("", key[0]))]

    def create(self, plural: str, namespace: str, body: Obj, manager: str = "kubectl", dry_run: bool = False) -> Obj:
        type_, number = TYPES[plural], next(self._uids)
        if namespace:
            self.need("namespaces", "", namespace)
        meta = {key: value for key, value in body["metadata"].items() if value and key not in _SET_BY_THE_SERVER}
        if "resourceVersion" in meta:
            raise Refusal(500, "InternalError", "resourceVersion should not be set on objects to be created")
        meta.setdefault("name", f"{meta.get('generateName')}{number}")
        if self.get(plural, namespace, meta["name"]):
            raise Refusal(409, "AlreadyExists", f'{plural} "{meta["name"]}" already exists', name=meta["name"])
        meta |= {"uid": f"{number:08x}-0000-4000-8000-{number:012x}", "creationTimestamp": self.clock.stamp}
        if namespace:
            meta["namespace"] = namespace
        new = body | {"apiVersion": type_.api_version(), "kind": type_.kind, "metadata": meta}
        if plural == "pods":
            new |= {"spec": fields.with_pod_defaults(body["spec"]), "status": {"phase": "Pending"}}
            meta |= {"generation": 1, "managedFields": fields.managers_of_new_pod(new, manager, self.clock.stamp)}
        elif type_.custom:
            new.pop("status", None)
            meta["generation"] = 1
        if type_.custom or "data" in new:
            meta["managedFields"] = fields.managers_after({}, new, manager, self.clock.stamp)
        return new if dry_run else self._put(plural, None, new)

    def replace(self, plural: str, namespace: str, body: Obj, manager: str = "kubectl", part: str = "") -> Obj:
        meta = body["metadata"]
        old = self.get(plural, namespace, meta["name"])
        if old is None and plural == "leases" and not meta.get("uid"):
            return self.create(plural, namespace, body | {"metadata": meta | {"resourceVersion": ""}}, manager)
        if old is None and plural != "leases":
            self.need(plural, namespace, meta["name"])
        if old is None or meta.get("uid") not in (None, old["metadata"]["uid"]):
            raise Refusal(409, "Conflict", "Precondition failed: UID in precondition", name=meta["name"])
        if not meta.get("resourceVersion") and (plural == "leases" or TYPES[plural].custom):
            cause = {"field": "metadata.resourceVersion"}
            raise Refusal(422, "Invalid", "resourceVersion must be specified for an update", causes=[cause])
        return self._update(plural, old, body, manager, part, dry_run=False)

    def patch(
        self,
        plural: str,
        namespace: str,
        called: str,
        body: Obj,
        manager: str = "kubectl",
        part: str = "",
        dry_run: bool = False,
    ) -> Obj:
        old = self.need(plural, namespace, called)
        return self._update(plural, old, fields.merged(old, body), manager, part, dry_run)

    def _update(self, plural: str, old: Obj, wanted: Obj, manager: str, part: str, dry_run: bool) -> Obj:
        before, asked = old["metadata"], wanted["metadata"]
        if asked.get("resourceVersion") not in (None, "", before["resourceVersion"]):
            raise Refusal(409, "Conflict", "the object has been modified", name=before["name"])
        if asked.get("uid") not in (None, before["uid"]):
            raise Refusal(422, "Invalid", "metadata.uid: field is immutable", causes=[{"field": "metadata.uid"}])
        if part == "status":
            new = old | {"status": wanted.get("status", {})}
        elif part == "resize":
            new = old | {"spec": wanted["spec"]}
        else:
            kept = (*_SET_BY_THE_SERVER, "namespace", "resourceVersion", "managedFields")
            meta = {key: value for key, value in asked.items() if value and key not in kept}
            meta |= {key: before[key] for key in kept if key in before}
            new = wanted | {key: old[key] for key in ("apiVersion", "kind", "status") if key in old}
            new["metadata"] = meta
            if TYPES[plural].custom or "data" in new:
                meta["managedFields"] = fields.managers_after(old, new, manager, self.clock.stamp)
        if "generation" in before and new.get("spec") != old.get("spec"):
            new["metadata"] = new["metadata"] | {"generation": before["generation"] + 1}
        return new if dry_run or new == old else self._put(plural, old, new)

    def bind(self, pod: Obj, node: str) -> Obj:
        return self._put("pods", pod, pod | {"spec": pod["spec"] | {"nodeName": node}})

    def delete(self, plural: str, namespace: str, called: str, options: Obj | None = None) -> Obj:
        options, old = options or {}, self.need(plural, namespace, called)
        for key, value in (options.get("preconditions") or {}).items():
            if value != old["metadata"][key]:
                raise Refusal(409, "Conflict", f"Precondition failed: {key} in precondition", name=called)
        grace = 0
        if plural == "pods" and old["spec"].get("nodeName") and not finished(old):
            grace = options.get("gracePeriodSeconds", old["spec"]["terminationGracePeriodSeconds"])
        if options.get("dryRun") or (grace and terminating(old)):
            return old
        if not grace:
            self._put(plural, old, None)
            return old
        deadline = format_time(self.clock.date + timedelta(seconds=grace))
        meta = old["metadata"] | {"deletionTimestamp": deadline, "deletionGracePeriodSeconds": grace}
        return self._put(plural, old, old | {"metadata": meta})

    def evict(self, namespace: str, called: str, options: Obj) -> None:
        if self.protects(self.need("pods", namespace, called)):
            raise Refusal(429, "TooManyRequests", "Cannot evict pod as it would violate the pod's disruption budget.")
        self.delete("pods", namespace, called, options)

    def protects(self, pod: Obj) -> bool:
        """Whether a disruption budget forbids its eviction."""
        namespace = pod["metadata"]["namespace"]
        if phase(pod) != "Running" or terminating(pod):
            return False
        for budget in self.list("poddisruptionbudgets", namespace):
            selector = dig(budget, "spec", "selector")
            if selects(selector, labels(pod)):
                others = [each for each in self.list("pods", namespace) if name(each) != name(pod)]
                ready = sum(is_ready(each) and selects(selector, labels(each)) for each in others)
                return ready < budget["spec"]["minAvailable"]
        return False

    def _put(self, plural: str, old: Obj | None, new: Obj | None) -> Obj:
        self.version += 1
        meta = (new or old)["metadata"]
        key = (meta.get("namespace", ""), meta["name"])
        if new is None:
            del self._objects[plural][key]
        else:
            new = self._objects[plural][key] = new | {"metadata": meta | {"resourceVersion": str(self.version)}}
        for watcher in self.watchers:
            watcher(plural, old, new)
        return new or old
