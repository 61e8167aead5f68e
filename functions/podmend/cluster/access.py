"""Asks the API server whether someone has a right."""

from podmend.cluster.api import Api
from podmend.model.access import Right
from podmend.model.objects import Obj
from podmend.model.reference import OWN_ACCESS, ResourceType

_OTHERS = ResourceType("authorization.k8s.io", ("v1",), "SubjectAccessReview", "subjectaccessreviews")


def denied(api: Api, right: Right, namespace: str, user: str = "") -> tuple[str, ...]:
    """The verbs that the user lacks. With no user, podmend asks about itself."""

    def allowed(verb: str) -> bool:
        attributes = {"group": right.type.group, "resource": right.type.plural, "subresource": right.subresource}
        spec: Obj = {"resourceAttributes": attributes | {"verb": verb, "namespace": namespace, "name": right.name}}
        if user:
            accounts = ["system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"] if ":" in user else []
            spec |= {"user": user, "groups": ["system:authenticated", *accounts]}
        return bool(api.create(_OTHERS if user else OWN_ACCESS, "", {"spec": spec})["status"]["allowed"])

    return tuple(verb for verb in right.verbs if not allowed(verb))
