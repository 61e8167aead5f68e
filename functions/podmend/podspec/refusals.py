"""Why the API server would refuse a pod, in words that quote no value."""

import re
from collections import Counter
from dataclasses import dataclass

from podmend.model.objects import Obj, dig, finished, name
from podmend.podspec import usage
from podmend.podspec.canonical import Reader
from podmend.podspec.ownership import Ownership

_FAULTS = {
    "FieldValueRequired": "is required",
    "FieldValueDuplicate": "is a duplicate",
    "FieldValueNotFound": "refers to nothing",
    "FieldValueNotSupported": "has an unsupported value",
    "FieldValueForbidden": "is forbidden",
    "FieldValueTooLong": "is too long",
}
_WRONG_TYPE = re.compile(r' must be of type ([a-z0-9,-]{1,30}): "(\w*)"$')
_BY_THE_SPEC = {
    r"error looking up service account": "spec.serviceAccountName names a service account that doesn't exist",
    r"no PriorityClass with name": "spec.priorityClassName names a class that doesn't exist",
    r"value of priority .* must not be provided": "spec.priority contradicts spec.priorityClassName",
    r"value of PreemptionPolicy .* must not be provided": "spec.preemptionPolicy contradicts spec.priorityClassName",
    r"RuntimeClass .* not found": "spec.runtimeClassName names a class that doesn't exist",
    r"violates? PodSecurity \"(\w+)": "it violates the namespace's Pod Security level {}",
}
_BY_THE_CLUSTER = {
    r"exceeded quota: ([\w.-]+)": "it exceeds the quota {}",
    r"failed quota: ([\w.-]+)": "it lacks a request or limit that the quota {} demands",
    r"status unknown for quota: ([\w.-]+)": "the quota {} has no status yet",
    r"(?:minimum|maximum) \S+ usage per|limit to request ratio": "its resources are outside a LimitRange",
    r"is being terminated": "the namespace is being deleted",
}

# The grammar of an image's name, which only the kubelet checks.
_HOST = r"(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]+)?"
_WORD = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = re.compile(
    rf"(?:(?=[^/]*[.:A-Z]){_HOST}/)?{_WORD}(?:/{_WORD})*(?::\w[\w.-]{{0,127}})?"
    r"(?:@(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Refusal:
    text: str
    by_the_spec: bool = False
    """The fault lies in the template, whatever admission adds."""
    quota: str = ""
    invalid: bool = False
    """Validation named a field."""


def _faults(causes: list[Obj]) -> list[str]:
    """A CRD's checks of several alternatives name the field `<nil>`. Mostly another cause names the real one."""
    found: dict[str, str] = {}
    for cause in causes:
        field, message = cause["field"], str(cause.get("message"))
        wrong_type = _WRONG_TYPE.search(message) if cause.get("reason") == "FieldValueTypeInvalid" else None
        if field == "<nil>":
            continue
        if wrong_type and wrong_type[2] == "number" and wrong_type[1] in ("integer", "integer,string"):
            found[field] = "must be a whole number, or for a quantity a string: quote a fraction"
        elif wrong_type:
            found.setdefault(field, f"must be of type {wrong_type[1].replace(',', ' or ')}")
        else:
            found.setdefault(field, _FAULTS.get(str(cause.get("reason")), "is invalid"))
    return [f"{field} {fault}" for field, fault in found.items()] or ["it doesn't fit the CRD's schema"]


def explain(status: Obj) -> Refusal:
    message = str(status.get("message", ""))
    if webhook := re.search(r'admission webhook "([\w.-]+)"', message):
        return Refusal(f"the admission webhook {webhook[1]} denies it")
    if policy := re.search(r"ValidatingAdmissionPolicy '([\w.-]+)'", message):
        return Refusal(f"the admission policy {policy[1]} denies it")
    causes = [cause for cause in dig(status, "details", "causes") or () if cause.get("field")]
    if causes:
        return Refusal(", ".join(_faults(causes)[:3]), by_the_spec=True, invalid=True)
    for pattern, text in (_BY_THE_SPEC | _BY_THE_CLUSTER).items():
        if match := re.search(pattern, message):
            quota = match[1] if pattern.startswith("exceeded") else ""
            return Refusal(text.format(*match.groups()), pattern in _BY_THE_SPEC, quota)
    return Refusal(f"the API server refuses it ({status.get('code')} {status.get('reason', 'Forbidden')})")


def invalid_image(pod: Obj) -> str:
    """The API server takes any text for an image, and the pod then never starts."""
    for group in ("initContainers", "containers"):
        for container in dig(pod, "spec", group) or ():
            image = container.get("image")
            if image and not (len(image) < 600 and _IMAGE.fullmatch(image)):
                return f"spec.{group}[{container.get('name')}].image is no valid image reference"
    return ""


def tight_quota(quotas: list[Obj], refusal: Obj | None, template: Obj, old: Obj) -> str | None:
    """The name of a quota that the new pod would exceed even once the old one is gone."""
    live, wanted = (Reader(keep_unknown=False).pod({"spec": each["spec"]})["spec"] for each in (old, template))
    creator = Ownership.of(old).creator
    injected = {
        container["name"]
        for group in ("containers", "initContainers")
        for container in live.get(group, ())
        if creator and not creator.covers(("spec", group, f"[{container['name']}]"))
    }
    new = usage.with_admission(wanted, live, injected)
    # The refusal has the admitted pod's exact figures, but only for the first quota in its way.
    exact = re.search(r"exceeded quota: ([\w.-]+), requested: (\S+), used: ", str(dig(refusal, "message")))
    for quota in quotas:
        needed = dict(usage.usage(new)) if usage.in_scope(quota, new) else {}
        if exact and exact[1] == name(quota):
            needed |= usage.amounts(dict(pair.split("=") for pair in exact[2].split(",")))
        freed = usage.usage(live) if usage.in_scope(quota, live) else Counter[str]()
        if finished(old):
            freed = Counter({"count/pods": freed["count/pods"]})
        used, hard = (usage.amounts(dig(quota, "status", part)) for part in ("used", "hard"))
        if any(
            key in hard and amount and used[key] - freed[key] + amount > hard[key] for key, amount in needed.items()
        ):
            return name(quota)
    return None
