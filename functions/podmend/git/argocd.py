"""Finds the resources of an Argo CD application, by either tracking method."""

import re

from podmend.model.errors import BadInput
from podmend.model.objects import Obj, annotations, labels, name
from podmend.reconcile.survey import Scope

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTANCE_LABEL = "app.kubernetes.io/instance"


def checked_app(text: object) -> str:
    """An application outside Argo CD's namespace is NAMESPACE_NAME on resources, and NAMESPACE/NAME in its CLI."""
    if not isinstance(text, str) or not re.fullmatch(r"([a-z0-9-]{1,63}[/_])?[a-z0-9][a-z0-9.-]{0,252}", text):
        raise BadInput(f"{text!r:.80} is not an Argo CD application's name")
    return text.replace("/", "_")


def tracks(app: str, resource: Obj) -> bool:
    if tracking := annotations(resource).get(TRACKING_ID):
        # Argo CD ignores an ID that was copied from another object.
        group, namespace = resource["apiVersion"].partition("/")[0], resource["metadata"]["namespace"]
        return tracking == f"{app}:{group}/{resource['kind']}:{namespace}/{name(resource)}"
    return labels(resource).get(INSTANCE_LABEL) == app[:63].rstrip("-_.")


def scope_of(app: str, namespaces: tuple[str, ...] = ()) -> Scope:
    return Scope(namespaces, accepts=lambda resource: tracks(app, resource))
