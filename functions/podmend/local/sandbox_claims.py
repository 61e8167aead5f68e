"""Stands in for agent-sandbox's extensions: pools of Sandboxes made from a template, and claims that take one.

A claim with `ttlSecondsAfterFinished` deletes its Sandbox that long after the pod has a final phase, even if the pod
has it only because it is being deleted.
"""

import copy
from datetime import datetime, timedelta

from podmend.cluster.api import Api
from podmend.local.sandbox_operator import controlled_by
from podmend.local.types import SANDBOX, SANDBOX_CLAIM, SANDBOX_TEMPLATE, WARM_POOL
from podmend.model.objects import Obj, condition, dig, name, owned_by, uid


def sandbox_from(template: Obj) -> Obj:
    spec = copy.deepcopy({key: value for key, value in template["spec"].items() if key.endswith("Template")})
    if volumes := template["spec"].get("volumeClaimTemplates"):
        spec["volumeClaimTemplates"] = volumes
    pod = spec["podTemplate"]["spec"]
    pod.setdefault("automountServiceAccountToken", False)
    if "dnsPolicy" not in pod:
        pod |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["8.8.8.8", "1.1.1.1"]}}
    metadata = {"annotations": {"agents.x-k8s.io/sandbox-template-ref": name(template)}}
    return {"apiVersion": SANDBOX.api_version(), "kind": SANDBOX.kind, "metadata": metadata, "spec": spec}


def _create(api: Api, pool: Obj, owner: Obj, **naming: str) -> None:
    namespace = pool["metadata"]["namespace"]
    if template := api.get(SANDBOX_TEMPLATE, namespace, pool["spec"]["sandboxTemplateRef"]["name"]):
        sandbox = sandbox_from(template)
        if variables := owner["spec"].get("env"):
            container = sandbox["spec"]["podTemplate"]["spec"]["containers"][0]
            container["env"] = [*container.get("env", ()), *variables]
        sandbox["metadata"] |= naming | {"ownerReferences": controlled_by(owner)}
        api.create(SANDBOX, namespace, sandbox)


def _expire(api: Api, claim: Obj, sandbox: Obj) -> None:
    namespace, ttl = claim["metadata"]["namespace"], dig(claim, "spec", "lifecycle", "ttlSecondsAfterFinished")
    ended = condition(sandbox, "Finished").get("lastTransitionTime")
    if ended and ttl is not None and api.now >= datetime.fromisoformat(ended) + timedelta(seconds=ttl):
        api.delete(SANDBOX, namespace, name(sandbox), uid(sandbox))


def _take(api: Api, claim: Obj, pool: Obj, sandboxes: list[Obj]) -> None:
    namespace = claim["metadata"]["namespace"]
    member = next((each for each in sandboxes if owned_by(each, pool) and not claim["spec"].get("env")), None)
    if member:
        sandboxes.remove(member)
        labels = {"agents.x-k8s.io/claim-uid": uid(claim)}
        change = {"metadata": {"ownerReferences": controlled_by(claim)}}
        api.patch(
            SANDBOX, namespace, name(member), change | {"spec": {"podTemplate": {"metadata": {"labels": labels}}}}
        )
    else:
        _create(api, pool, claim, name=name(claim))
    status = {"sandbox": {"name": name(member or claim)}}
    api.patch(SANDBOX_CLAIM, namespace, name(claim), {"status": status}, "status")


def step(api: Api, namespace: str) -> None:
    api = api.acting_as("sandbox-controller")
    if not (pools := {name(each): each for each in api.find(WARM_POOL, namespace)}):
        return
    sandboxes = api.find(SANDBOX, namespace)
    for claim in api.find(SANDBOX_CLAIM, namespace):
        if claimed := next((each for each in sandboxes if owned_by(each, claim)), None):
            _expire(api, claim, claimed)
        elif not dig(claim, "status", "sandbox"):
            _take(api, claim, pools[claim["spec"]["warmPoolRef"]["name"]], sandboxes)
    for pool in pools.values():
        for _ in range(pool["spec"]["replicas"] - sum(owned_by(each, pool) for each in sandboxes)):
            _create(api, pool, pool, generateName=f"{name(pool)}-")
