"""Stands in for agent-sandbox's controller, with its fault: a pod is built once and never follows an edit."""

import copy
from datetime import datetime
from functools import reduce

from podmend.cluster.api import Api
from podmend.local.types import SANDBOX, VOLUME_CLAIM
from podmend.model.objects import (
    Obj,
    annotations,
    condition,
    dig,
    finished,
    format_time,
    generation,
    is_ready,
    name,
    owned_by,
    owner_reference,
    phase,
    terminating,
    uid,
)
from podmend.model.reference import POD

PIN = "agents.x-k8s.io/pod-name"


def controlled_by(owner: Obj) -> list[Obj]:
    return [owner_reference(owner) | {"controller": True, "blockOwnerDeletion": True}]


def _tracking_label(sandbox: Obj) -> dict[str, str]:
    fnv = reduce(lambda value, byte: (value ^ byte) * 16777619 % 2**32, name(sandbox).encode(), 2166136261)
    return {"agents.x-k8s.io/sandbox-name-hash": f"{fnv:08x}"}


def claims(sandbox: Obj) -> dict[str, Obj]:
    shared = {"labels": _tracking_label(sandbox), "ownerReferences": controlled_by(sandbox)}
    return {
        name(each): {"metadata": shared | {"name": f"{name(each)}-{name(sandbox)}"}, "spec": each["spec"]}
        for each in sandbox["spec"].get("volumeClaimTemplates", ())
    }


def pod(sandbox: Obj) -> Obj:
    built: Obj = copy.deepcopy(sandbox["spec"]["podTemplate"])
    metadata, mounted = built.setdefault("metadata", {}), claims(sandbox)
    metadata |= {"name": name(sandbox), "ownerReferences": controlled_by(sandbox)}
    metadata["labels"] = metadata.get("labels", {}) | _tracking_label(sandbox)
    built["spec"]["volumes"] = [each for each in built["spec"].get("volumes", ()) if each["name"] not in mounted] + [
        {"name": volume, "persistentVolumeClaim": {"claimName": name(claim)}} for volume, claim in mounted.items()
    ]
    return built


def conditions(sandbox: Obj, live: Obj | None, now: datetime) -> list[Obj]:
    """A pod that is being deleted makes the Sandbox Finished too, for as long as it has a final phase."""
    ready = bool(live and is_ready(live))
    found = [("Ready", str(ready), "DependenciesReady" if ready else "DependenciesNotReady")]
    if live and finished(live):
        found.append(("Finished", "True", f"Pod{phase(live)}"))

    def changed_at(type_: str, status: str) -> str:
        old = condition(sandbox, type_)
        return str(old["lastTransitionTime"]) if old.get("status") == status else format_time(now)

    shared = {"message": "", "observedGeneration": generation(sandbox)}
    return [
        shared | {"type": type_, "status": status, "reason": reason, "lastTransitionTime": changed_at(type_, status)}
        for type_, status, reason in found
    ]


def step(api: Api, namespace: str, *, before_v040: bool = False) -> None:
    api = api.acting_as("sandbox-controller")
    if not (sandboxes := api.find(SANDBOX, namespace)):
        return
    pods = {name(each): each for each in api.find(POD, namespace)}
    for sandbox in sandboxes:
        pinned = annotations(sandbox).get(PIN)
        live = pods.get(pinned or name(sandbox))
        if dig(sandbox, "spec", "operatingMode") == "Suspended" or dig(sandbox, "spec", "replicas") == 0:
            if live and owned_by(live, sandbox) and not terminating(live):
                api.delete(POD, namespace, name(live), uid(live))
        elif live is None and not terminating(sandbox) and not (pinned and before_v040):
            for claim in claims(sandbox).values():
                if api.get(VOLUME_CLAIM, namespace, name(claim)) is None:
                    api.create(VOLUME_CLAIM, namespace, claim)
            api.create(POD, namespace, pod(sandbox))
            if pinned != name(sandbox):
                api.patch(SANDBOX, namespace, name(sandbox), {"metadata": {"annotations": {PIN: name(sandbox)}}})
        wanted = conditions(sandbox, live, api.now)
        if wanted != dig(sandbox, "status", "conditions"):
            api.patch(SANDBOX, namespace, name(sandbox), {"status": {"conditions": wanted}}, "status")
