"""The rights that podmend needs, and who lacks which. A test holds the chart's roles to this list."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from podmend.cluster.api import Api
from podmend.doctor.finding import Finding
from podmend.model import reference as types
from podmend.model.errors import BadInput, MissingRight
from podmend.model.objects import Obj
from podmend.model.reference import WATCHED, ResourceType
from podmend.reconcile.run import Run

_OWN = ResourceType("authorization.k8s.io", ("v1",), "SelfSubjectAccessReview", "selfsubjectaccessreviews")
_OTHERS = ResourceType("authorization.k8s.io", ("v1",), "SubjectAccessReview", "subjectaccessreviews")


@dataclass(frozen=True)
class Right:
    type: ResourceType
    verbs: tuple[str, ...]
    subresource: str = ""
    name: str = ""

    @property
    def resource(self) -> str:
        return f"{self.type.plural}/{self.subresource}".rstrip("/")

    def rule(self) -> str:
        names = f", resourceNames: [{self.name}]" if self.name else ""
        verbs = ", ".join(self.verbs)
        return f'- {{apiGroups: ["{self.type.group}"], resources: [{self.resource}]{names}, verbs: [{verbs}]}}'


LEASES = Right(types.LEASE, ("get", "create", "update"))
AT_HOME = (Right(types.CONFIG_MAP, ("get",), name="podmend"), LEASES)


def needed(kinds: Iterable[str], replacement_check: str, kueue: bool) -> Iterator[Right]:
    """In each namespace that podmend looks after."""
    kinds = set(kinds)
    yield from (Right(WATCHED[kind], ("get", "list", "patch")) for kind in sorted(kinds))
    yield from (
        Right(types.POD, ("get", "list")),
        Right(types.EVENT, ("create",)),
        Right(types.LEASE, (*LEASES.verbs, "list")),
    )
    if kinds & {"sandbox", "sparkconnect"}:
        yield from (Right(types.POD, ("patch",)), Right(types.POD, ("create",), "eviction"))
        yield from (Right(types.DISRUPTION_BUDGET, ("list",)), Right(types.QUOTA, ("list",)))
        if replacement_check == "pod":
            yield Right(types.POD, ("create",))
        else:
            yield from (Right(types.POD_TEMPLATE, ("create",)), Right(types.SERVICE_ACCOUNT, ("get",)))
    if "sparkconnect" in kinds:
        yield Right(types.SPARK_CONNECT, ("patch",), "status")
        yield from (Right(types.SERVICE, ("get", "list", "patch")), Right(types.CONFIG_MAP, ("get",)))
    if "sparkapplication" in kinds:
        yield from (Right(types.SPARK_APP, ("patch",), "status"), Right(types.POD, ("delete",)))
        if kueue:
            yield Right(types.WORKLOAD, ("list", "patch"))


def for_acting(run: Run) -> list[Right]:
    installed = [kind for kind in run.policy.kinds if run.api.served(WATCHED[kind])]
    return list(needed(installed, run.policy.replacement_check, bool(run.api.served(types.WORKLOAD))))


def account(text: str) -> str:
    """A user name. A service account may also be given as `NAMESPACE:NAME` or `NAMESPACE/NAME`."""
    if not {":", "/"} & set(text):
        return text
    namespace, _, name = text.removeprefix("system:serviceaccount:").replace("/", ":").partition(":")
    if not (types.is_name(namespace) and types.is_name(name)):
        raise BadInput("--as takes a service account: system:serviceaccount:NAMESPACE:NAME, or NAMESPACE/NAME")
    return f"system:serviceaccount:{namespace}:{name}"


def denied(api: Api, right: Right, namespace: str, user: str = "") -> tuple[str, ...]:
    def allowed(verb: str) -> bool:
        attributes = {"group": right.type.group, "resource": right.type.plural, "subresource": right.subresource}
        spec: Obj = {"resourceAttributes": attributes | {"verb": verb, "namespace": namespace, "name": right.name}}
        if user:
            accounts = ["system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"] if ":" in user else []
            spec |= {"user": user, "groups": ["system:authenticated", *accounts]}
        return bool(api.create(_OTHERS if user else _OWN, "", {"spec": spec})["status"]["allowed"])

    return tuple(verb for verb in right.verbs if not allowed(verb))


def fix(right: Right, namespace: str) -> str:
    role = f"a Role in {namespace}" if namespace else "a ClusterRole"
    return f"add this rule to {role} that is bound to the account:\n{right.rule()}"


def missing(run: Run, namespaces: tuple[str, ...], rights: list[Right], user: str = "") -> list[Finding]:
    scopes = [(each, namespace) for namespace in namespaces or run.policy.namespaces or ("",) for each in rights]
    found = []
    for right, namespace in dict.fromkeys([*scopes, *((each, run.cluster.home) for each in AT_HOME)]):
        if verbs := denied(run.api, right, namespace, user):
            resource = f"{right.type.qualified}/{right.subresource}".rstrip("/")
            message = f"{user or 'podmend'} has {MissingRight(', '.join(verbs), resource, namespace)}"
            found.append(
                Finding(
                    check="rights",
                    message=message,
                    fix=fix(Right(right.type, verbs, right.subresource, right.name), namespace),
                )
            )
    return list(dict.fromkeys(found))
