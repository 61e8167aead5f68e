"""What agent-sandbox's controller makes of a SandboxTemplate for a claim."""

import copy

from podmend.model.objects import Obj, dig
from podmend.model.shape import Shape, misfits
from podmend.podspec.canonical import Reader

_VOLUMES: Shape = [{"metadata": {"name": str}}]
_TEMPLATE: Shape = {
    "spec": {"volumeClaimTemplates": _VOLUMES, "podTemplate": {"metadata": {"labels": {}, "annotations": {}}}}
}
_CLAIM: Shape = {
    "spec": {
        "env": [{"name": str, "value": str, "containerName": str}],
        "volumeClaimTemplates": _VOLUMES,
        "additionalPodMetadata": {"labels": {}, "annotations": {}},
    }
}


class Unbuildable(Exception):
    """The controller would build no Sandbox. The text says why, with no value."""


def pod_spec(template: Obj, claim: Obj | None = None) -> Obj:
    """With no claim, that of a pool's member. Raises Unbuildable."""
    reader = Reader(keep_unknown=True)
    reader.pod(dig(template, "spec", "podTemplate"), "spec.podTemplate")
    mistyped = [*misfits(template, _TEMPLATE), *misfits(claim or {}, _CLAIM), *reader.mistyped]
    if mistyped:
        raise Unbuildable(f"{mistyped[0]} has the wrong type or format")
    spec: Obj = copy.deepcopy(dig(template, "spec", "podTemplate", "spec") or {})
    if not spec.get("containers") or not all((*spec["containers"], *(spec.get("initContainers") or ()))):
        raise Unbuildable("the template lacks a container")
    if claim:
        _check_volumes(template, claim)
        _check_metadata(template, claim)
        _add_variables(spec, dig(claim, "spec", "env") or [], dig(template, "spec", "envVarsInjectionPolicy"))
    if spec.get("automountServiceAccountToken") is None:
        spec["automountServiceAccountToken"] = False
    managed = dig(template, "spec", "networkPolicyManagement") in (None, "", "Managed")
    if managed and dig(template, "spec", "networkPolicy") is None and not spec.get("dnsPolicy"):
        spec |= {"dnsPolicy": "None", "dnsConfig": {"nameservers": ["8.8.8.8", "1.1.1.1"]}}
    return spec


def volume_claims(*holders: Obj | None) -> dict[str, Obj]:
    """The specs of their volume claim templates, by name. A later holder's win."""
    reader = Reader(keep_unknown=True)
    return {
        str(dig(each, "metadata", "name")): reader.struct("PersistentVolumeClaimSpec", dig(each, "spec") or {}, "")
        for holder in holders
        for each in dig(holder, "spec", "volumeClaimTemplates") or ()
    }


def _check_volumes(template: Obj, claim: Obj) -> None:
    own, policy = volume_claims(claim), dig(template, "spec", "volumeClaimTemplatesPolicy")
    allowed = policy == "Overrides" or (policy == "Allowed" and own.keys().isdisjoint(volume_claims(template)))
    if own and not allowed:
        raise Unbuildable("spec.volumeClaimTemplatesPolicy forbids the claim's volumes")


def _check_metadata(template: Obj, claim: Obj) -> None:
    for group in ("labels", "annotations"):
        given = dig(template, "spec", "podTemplate", "metadata", group) or {}
        own = dig(claim, "spec", "additionalPodMetadata", group) or {}
        if any(given.get(key, text) != text for key, text in own.items()):
            raise Unbuildable(f"the claim's {group} for the pod contradict the template's")


def _add_variables(spec: Obj, variables: list[Obj], policy: object) -> None:
    """Those that name their container come first. The others go to the first container."""
    if variables and policy not in ("Allowed", "Overrides"):
        raise Unbuildable("spec.envVarsInjectionPolicy forbids the claim's variables")
    containers = {each.get("name"): each for each in (*(spec.get("initContainers") or ()), *spec["containers"])}
    for variable in sorted(variables, key=lambda each: not each.get("containerName")):
        target = variable.get("containerName")
        container = containers.get(target) if target else spec["containers"][0]
        if container is None:
            raise Unbuildable("one of the claim's variables is for a container that the template lacks")
        env = container["env"] = container.get("env") or []
        index = next((index for index, each in enumerate(env) if dig(each, "name") == variable.get("name")), None)
        if policy == "Allowed" and (index is not None or container.get("envFrom")):
            raise Unbuildable("spec.envVarsInjectionPolicy forbids a variable that may override the template's")
        entry = {key: variable[key] for key in ("name", "value") if variable.get(key)}
        if index is None:
            env.append(entry)
        else:
            env[index] = entry
