"""Stands in for agent-sandbox's controller, with its fault: a pod is built once and never follows an edit."""

import copy
from functools import reduce

from podmend.cluster.api import Api
from podmend.model.objects import Obj, annotations, dig, name, owned_by, owner_reference, terminating, uid
from podmend.model.reference import POD, SANDBOX, ResourceType

CLAIM = ResourceType("", ("v1",), "PersistentVolumeClaim", "persistentvolumeclaims")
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


def step(api: Api, namespace: str, *, before_v040: bool = False) -> None:
    api = api.acting_as("sandbox-controller")
    if not (sandboxes := api.find(SANDBOX, namespace)):
        return
    pods = {name(each): each for each in api.find(POD, namespace)}
    for sandbox in sandboxes:
        pinned = annotations(sandbox).get(PIN)
        live = pods.get(pinned or name(sandbox))
        if dig(sandbox, "spec", "operatingMode") == "Suspended" or dig(sandbox, "spec", "replicas") == 0:
            if live and owned_by(live, sandbox):
                api.delete(POD, namespace, name(live), uid(live))
        elif live is None and not terminating(sandbox) and not (pinned and before_v040):
            for claim in claims(sandbox).values():
                if api.get(CLAIM, namespace, name(claim)) is None:
                    api.create(CLAIM, namespace, claim)
            api.create(POD, namespace, pod(sandbox))
            if pinned != name(sandbox):
                api.patch(SANDBOX, namespace, name(sandbox), {"metadata": {"annotations": {PIN: name(sandbox)}}})
