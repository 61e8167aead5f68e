"""Finds the resources of an Argo CD application, by either tracking method."""

from podmend.model.objects import Obj, annotations, labels, name
from podmend.reconcile.fleet.scope import Scope

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTANCE_LABEL = "app.kubernetes.io/instance"


def tracks(app: str, resource: Obj) -> bool:
    if tracking := annotations(resource).get(TRACKING_ID):
        # Argo CD ignores an ID that was copied from another object.
        group, namespace = resource["apiVersion"].partition("/")[0], resource["metadata"]["namespace"]
        return tracking == f"{app}:{group}/{resource['kind']}:{namespace}/{name(resource)}"
    return labels(resource).get(INSTANCE_LABEL) == app[:63].rstrip("-_.")


def scope_of(app: str, namespaces: tuple[str, ...] = ()) -> Scope:
    return Scope(namespaces, accepts=lambda resource: tracks(app, resource))
