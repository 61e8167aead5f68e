"""One spelling for each pod: quantities by value, null and empty as absent, Kubernetes' defaults filled in."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from podmend.model.objects import Obj, dig
from podmend.podspec import quantity, usage
from podmend.podspec.schema import DEFAULTS, MEANINGFUL_WHEN_EMPTY, TYPES, Field

_SCALARS: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "boolean": (bool,),
    "IntOrString": (int, str),
}
# Admission adds these where the template is silent, so spelling them out changes nothing.
_ADMITTED = {"serviceAccountName": "default", "priority": 0, "preemptionPolicy": "PreemptLowerPriority"}
_TOKEN = re.compile("kube-api-access-[bcdfghjklmnpqrstvwxz2456789]{5}")
_ADMITTED_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for taint in ("not-ready", "unreachable")
]


@dataclass
class Reader:
    """Reads a template as Go would, and collects by path what Go would not accept."""

    keep_unknown: bool
    """True where a CRD's schema has vetted the fields, so that one which podmend doesn't know is a newer one."""
    keep_nulls: bool = False
    """Whether a null in a map is the empty value, as it is to Go, instead of absent."""
    unknown: dict[str, Any] = field(default_factory=dict)
    mistyped: dict[str, Any] = field(default_factory=dict)

    @property
    def fault(self) -> str:
        return f"{next(iter(self.mistyped))} has the wrong type or format" if self.mistyped else ""

    def pod(self, template: object, path: str = "") -> Obj:
        return self.struct("Pod", {} if template is None else template, path)

    def struct(self, type_: str, value: object, path: str) -> Obj:
        if not isinstance(value, dict):
            self.mistyped[path] = value
            return {}
        fields, out = TYPES[type_], {}
        for name, given in value.items():
            if given is None:
                continue
            if known := fields.get(name):
                read = self.value(known, given, f"{path}.{name}")
            elif type_ == "ObjectMeta":
                continue
            else:
                self.unknown[f"{path}.{name}"] = given
                read = pruned(given) if self.keep_unknown else None
            if read is not None:
                out[name] = read
        if complete := _COMPLETIONS.get(type_):
            complete(out)
        return DEFAULTS[type_] | out

    def value(self, known: Field, value: Any, path: str) -> Any:
        if not known.shape:
            read = self._one(known.type, value, path)
            return read if read or known.pointer or known.type in MEANINGFUL_WHEN_EMPTY else None
        if known.shape == "map" and isinstance(value, dict):
            zero = "0" if known.type == "Quantity" else ""
            entries = ((k, zero if v is None else v) for k, v in value.items() if v is not None or self.keep_nulls)
            return {key: self._one(known.type, item, f"{path}[{key}]") for key, item in entries} or None
        if known.shape == "list" and isinstance(value, list):
            blank: object = {} if known.type in TYPES else 0 if known.type == "integer" else ""
            return [
                self._one(known.type, blank if item is None else item, path + _segment(known, item, index))
                for index, item in enumerate(value)
            ] or None
        self.mistyped[path] = value
        return None

    def _one(self, type_: str, value: Any, path: str) -> Any:
        if type_ in TYPES:
            return self.struct(type_, value, path)
        if type_ == "Quantity":
            try:
                return quantity.spell(value)
            except ValueError:
                pass
        elif type(value) in _SCALARS[type_]:
            return value
        self.mistyped[path] = value
        return "0" if type_ == "Quantity" else None


def _segment(known: Field, item: object, index: int) -> str:
    """By its key only if that is a name: a mistyped one could hold anything."""
    named = isinstance(item, dict) and tuple(known.keys) == ("name",) and isinstance(item.get("name", ""), str)
    return known.entry(item) if named and isinstance(item, dict) else f"[{index}]"


def pruned(value: Any) -> Any:
    """A value of unknown type, without nulls and empty containers."""
    if isinstance(value, dict):
        items = {key: pruned(item) for key, item in value.items()}
        return {key: item for key, item in items.items() if item is not None} or None
    if isinstance(value, list):
        return [pruned(item) for item in value] or None
    return value


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def as_written(template: object) -> Obj:
    """A copy of a template in which `Reader` found no fault, as an operator passes it on: no default, no respelling."""
    spec = _without_nulls(dig(template, "spec") or {})
    for key in spec.keys() & {"containers", "initContainers", "volumes"}:
        spec[key] = [each or {} for each in spec[key]]
    for container in (each for each in spec.get("containers", ()) if "volumeMounts" in each):
        container["volumeMounts"] = [each or {} for each in container["volumeMounts"]]
    groups = {key: _without_nulls(dig(template, "metadata", key) or {}) for key in ("labels", "annotations")}
    return {"metadata": groups, "spec": spec}


def _pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if image and (tag == "latest" or not (tag or digest)) else "IfNotPresent"


def _container(out: Obj) -> None:
    out.setdefault("imagePullPolicy", _pull_policy(out.get("image", "")))
    if limits := out.get("resources", {}).get("limits"):
        out["resources"]["requests"] = limits | out["resources"].get("requests", {})


def _resources(out: Obj) -> None:
    for side in out.keys() & {"limits", "requests"}:
        out[side] = {name: quantity.spell(amount, "1e-3") for name, amount in out[side].items()}


def _pod_spec(out: Obj) -> None:
    if deprecated := out.pop("serviceAccount", None):
        out.setdefault("serviceAccountName", deprecated)
    out.setdefault("enableServiceLinks", True)
    for name, admitted in _ADMITTED.items():
        if out.get(name) == admitted:
            del out[name]
    tolerations = [each for each in out.pop("tolerations", ()) if each not in _ADMITTED_TOLERATIONS]
    if tolerations:
        out["tolerations"] = tolerations
    if limits := out.get("resources", {}).get("limits"):
        summed = usage.of_containers(out, "requests")
        asked = {name: quantity.spell(f"{summed[name]}m") for name in ("cpu", "memory") if name in summed}
        out["resources"]["requests"] = limits | asked | out["resources"].get("requests", {})
    _drop_token(out, "volumes")
    for container in out.get("containers", []) + out.get("initContainers", []):
        _drop_token(container, "volumeMounts")
        for port in container.get("ports", ()) if out.get("hostNetwork") else ():
            port.setdefault("hostPort", port.get("containerPort", 0))


def _drop_token(holder: Obj, field: str) -> None:
    """Admission mounts the account's token under a random name. A restored pod's creator even owns it."""
    kept = [each for each in holder.pop(field, ()) if not _TOKEN.fullmatch(each.get("name", ""))]
    if kept:
        holder[field] = kept


def _volume(out: Obj) -> None:
    if out.keys() <= {"name"}:
        out["emptyDir"] = {}


def _image_volume(out: Obj) -> None:
    out.setdefault("pullPolicy", _pull_policy(out.get("reference", "")))


def _label_keys(out: Obj) -> None:
    """The API server turns these keys into terms of the selector, with the pod's labels of that moment."""
    keys = {"In": out.get("matchLabelKeys", ()), "NotIn": out.get("mismatchLabelKeys", ())}
    selector = out.get("labelSelector", {})
    given = selector.pop("matchExpressions", ())
    terms = [term for term in given if term.get("key") not in keys.get(term.get("operator"), ())]
    if terms:
        selector["matchExpressions"] = terms


# The defaults that depend on other fields, or that only a Pod gets. The table has the constant ones.
_COMPLETIONS: dict[str, Callable[[Obj], None]] = {
    "Container": _container,
    "ResourceRequirements": _resources,
    "VolumeResourceRequirements": _resources,
    "PodSpec": _pod_spec,
    "Volume": _volume,
    "ImageVolumeSource": _image_volume,
    "PodAffinityTerm": _label_keys,
    "TopologySpreadConstraint": _label_keys,
}
