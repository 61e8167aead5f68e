"""Reads a resource's pods, and finds the answers to a decision's questions."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from podmend.cluster import access, budget, lease, machine
from podmend.cluster.api import Api, Call
from podmend.cluster.apply import evict
from podmend.cluster.shared_lease import SharedLease
from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS
from podmend.model.access import Right
from podmend.model.errors import Conflict, MissingRight, NotInstalled, Refused
from podmend.model.idle import AskIdle
from podmend.model.leases import AskBudget, AskLease
from podmend.model.objects import Obj, annotations, created, last_written, owner_reference
from podmend.model.observation import Observation
from podmend.model.plan import Patch
from podmend.model.questions import (
    AskData,
    AskDryRun,
    AskEviction,
    AskKey,
    AskList,
    AskObject,
    AskPatched,
    AskResize,
    AskRight,
    Data,
    DryRun,
    Question,
)
from podmend.model.reference import POD, POD_TEMPLATE, SERVICE_ACCOUNT
from podmend.model.stored import DIGEST_KEY
from podmend.podspec.leaves import digest
from podmend.podspec.refusals import explain


def pods(api: Api, kind: Kind, observed: Observation, count: bool) -> tuple[Obj, ...]:
    """Without `count`, only the leader is read."""
    ref = observed.ref
    if count and not kind.single_pod:
        # A longer name is no label value, so no pod carries it.
        return tuple(api.find(POD, ref.namespace, f"{kind.pod_label}={ref.name}")) if len(ref.name) <= 63 else ()
    leader = kind.pod_name(observed.resource)
    pod = api.get(POD, ref.namespace, leader) if leader else None
    return (pod,) if pod else ()


def answer(api: Api, home: str, observed: Observation, question: Question[Any]) -> object:
    """A missing right is an answer too. Any other failure is raised."""
    namespace = observed.ref.namespace
    try:
        match question:
            case AskBudget():
                return budget.read(api, home, namespace)
            case AskLease():
                return lease.read(api, observed.resource)
            case AskObject(type_, name):
                return api.get(type_, namespace, name)
            case AskList(type_, selector, fields):
                return api.find(type_, namespace, selector, fields=fields)
            case AskEviction(name, uid):
                return _refusal(lambda: evict(api, namespace, name, uid, dry_run=True))
            case AskDryRun(_, pod):
                return _dry_run(api, observed, pod)
            case AskResize(_, patch):
                return _resize_refusal(api, namespace, patch)
            case AskRight(type_, verb):
                is_denied = access.denied(api, Right(type_, (verb,)), namespace)
                return MissingRight(verb, type_.qualified, namespace) if is_denied else True
            case AskData(type_, name):
                return _hashed(api.get(type_, namespace, name))
            case AskKey():
                return _key(SharedLease(api, "podmend-key", home, namespace), make=not observed.planning)
            case AskIdle():
                from podmend.cluster import probe  # Few installations need it.

                return probe.is_idle(question)
            case AskPatched(field, value):
                return api.patch(
                    KINDS[observed.ref.kind].type, namespace, observed.ref.name, {"spec": {field: value}}, dry_run=True
                )
    except MissingRight as error:
        return error
    raise TypeError(question)


def _refusal(call: Callable[[], object]) -> Obj | None:
    try:
        call()
    except Refused as error:
        return error.status
    return None


def _resize_refusal(api: Api, namespace: str, patch: Patch) -> str:
    try:
        api.patch(POD, namespace, patch.name, patch.body, patch.subresource, dry_run=True)
    except NotInstalled:
        return "this cluster can't resize pods"
    except Refused as error:
        return f"the API server would refuse: {explain(error.status).text}"
    return ""


def _hashed(holder: Obj | None) -> Data | None:
    """A sweep keeps these, so they must be small."""
    if holder is None:
        return None
    entries = (holder.get("data") or {}) | (holder.get("binaryData") or {})
    hashes = {key: digest(value, "", 16) for key, value in entries.items()}
    return Data(hashes, {key: _written(holder, key) for key in entries}, bool(holder.get("immutable")))


def _written(holder: Obj, key: str) -> datetime:
    times = (last_written(holder, part, key) for part in ("data", "binaryData", "stringData"))
    return max(filter(None, times), default=created(holder))


def _key(shared: SharedLease, *, make: bool) -> str:
    found = shared.read()
    if make and not (found and annotations(found).get(DIGEST_KEY)):
        with suppress(Conflict):  # Another call has just made it.
            shared.write(found, {DIGEST_KEY: machine.token_hex(32)})
        found = shared.read()
    return annotations(found).get(DIGEST_KEY, "") if found else ""


def _dry_run(api: Api, observed: Observation, pod: Obj) -> DryRun:
    name = f"{observed.ref.name[:40].rstrip('.-')}-dry-run-{machine.token_hex(3)}"
    owners = [owner_reference(observed.resource) | {"controller": True}] if observed.uid else []
    try:
        if observed.policy.replacement_check == "template":
            return _as_template(api, observed.ref.namespace, name, pod)
        body = pod | {"metadata": pod.get("metadata", {}) | {"name": name, "ownerReferences": owners}}
        return DryRun(pod=api.create(POD, observed.ref.namespace, body, dry_run=True))
    except Refused as error:
        return DryRun(refusal=error.status)


def _as_template(api: Api, namespace: str, name: str, pod: Obj) -> DryRun:
    """For an account that may not create pods. A PodTemplate is validated alike, but meets no pod admission."""
    body = {"metadata": {"name": name}, "template": pod}
    answered = api.open(Call("create", POD_TEMPLATE, namespace, query={"dryRun": "All"}, body=body))
    if "violate PodSecurity" in (warning := answered.headers.get("Warning", "")):
        return DryRun(refusal={"message": warning.replace("\\", "")})
    account = pod["spec"].get("serviceAccountName") or pod["spec"].get("serviceAccount") or "default"
    if api.get(SERVICE_ACCOUNT, namespace, account) is None:
        return DryRun(refusal={"message": "error looking up service account"})
    return DryRun()
