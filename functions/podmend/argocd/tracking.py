"""Finds the resources of an Argo CD application, by either tracking method."""

from podmend.kinds.restartable import Restartable
from podmend.model.objects import Obj, annotations, labels, name
from podmend.reconcile.fleet.scope import Listed, Scope

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTANCE_LABEL = "app.kubernetes.io/instance"


def tracks(app: str, resource: Obj) -> bool:
    if tracking := annotations(resource).get(TRACKING_ID):
        # Argo CD ignores an ID that was copied from another object.
        group, namespace = resource["apiVersion"].partition("/")[0], resource["metadata"]["namespace"]
        return tracking == f"{app}:{group}/{resource['kind']}:{namespace}/{name(resource)}"
    return labels(resource).get(INSTANCE_LABEL) == app[:63].rstrip("-_.")


def _belongs_to(app: str, listed: Listed) -> bool:
    """A claimed Sandbox isn't in Git, and belongs to the applications of its claim, its pool and its template."""
    if tracks(app, listed.resource):
        return True
    if not isinstance(listed.kind, Restartable) or listed.kind.pooled(listed.resource):
        return False
    return any(tracks(app, each) for each in listed.lineage().values())


def scope_of(app: str, namespaces: tuple[str, ...] = ()) -> Scope:
    return Scope(namespaces, accepts=lambda listed: _belongs_to(app, listed))
