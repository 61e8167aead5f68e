"""Minimal CRDs for the kinds that podmend reads, so that the demo and a plain clone need none of upstream's."""

from podmend.local.types import CUSTOM
from podmend.model.objects import Obj
from podmend.model.reference import ResourceType


def minimal(type_: ResourceType, version: str = "") -> Obj:
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": dict(anything), "status": dict(anything)}}}
    served = {"name": version or type_.versions[0], "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": type_.qualified, "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"}},
        "spec": {
            "group": type_.group,
            "names": {"kind": type_.kind, "plural": type_.plural, "singular": type_.kind.lower()},
            "scope": "Namespaced",
            "versions": [served | {"subresources": {"status": {}}, "schema": schema}],
        },
    }


CRDS = [minimal(type_) for type_ in CUSTOM]
