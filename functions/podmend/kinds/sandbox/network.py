"""The NetworkPolicy that a SandboxTemplate manages, which by default keeps the idle probe out."""

import re

from podmend.kinds.sandbox import claims
from podmend.model.objects import Obj, labels

_TEMPLATE_LABEL = "agents.x-k8s.io/sandbox-template-ref-hash"
"""By this label the managed policy selects the pods of its template."""


def advice(resource: Obj, pod: Obj, port: int) -> str:
    """How to let podmend reach this port. Empty unless a claim owns the resource.

    The rule goes into a policy of its own: one in the template would replace the default rules, and change pods' DNS.
    """
    if claims.owner(resource, claims.CLAIM) is None:
        return ""
    found = labels(pod).get(_TEMPLATE_LABEL, "")
    template = found if re.fullmatch("[0-9a-f]{8}", found) else "TEMPLATE_HASH"
    home = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: PODMEND_NAMESPACE}}"
    podmend = "podSelector: {matchLabels: {app.kubernetes.io/name: podmend}}"
    selector = f"podSelector: {{matchLabels: {{{_TEMPLATE_LABEL}: '{template}'}}}}"
    ingress = f"ingress: [{{from: [{{{home}, {podmend}}}], ports: [{{port: {port}}}]}}]"
    return (
        "if its SandboxTemplate manages its NetworkPolicy, which by default admits only the router, add another with "
        f"the spec {{{selector}, {ingress}}}"
    )
