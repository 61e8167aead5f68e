"""Who lacks which of the rights that podmend needs."""

from functools import cache

from podmend.cluster import budget
from podmend.cluster.access import denied
from podmend.kinds.registry import KINDS
from podmend.kinds.rights import AT_HOME, needed
from podmend.model import reference as types
from podmend.model.access import Right
from podmend.model.errors import BadInput, MissingRight
from podmend.model.finding import Finding, rule_to_add
from podmend.reconcile.run import Run

HOOK_ACCOUNT = "podmend-hook"
HOOKS_AT_HOME = (AT_HOME[0], Right(types.LEASE, ("get", "update"), name=budget.NAME))
"""All that the chart grants a hook in podmend's home."""


def for_acting(run: Run) -> list[Right]:
    """Those that matter on this cluster: a type that isn't installed needs none."""
    served = cache(lambda type_: not type_.custom or bool(run.api.served(type_)))
    installed = [KINDS[kind] for kind in run.policy.kinds if served(KINDS[kind].type)]
    return [
        right
        for right in needed(installed, run.policy.replacement_check)
        if served(right.type) and not right.on_request
    ]


def account(text: str) -> str:
    """A user name. A service account may also be given as `NAMESPACE:NAME` or `NAMESPACE/NAME`."""
    if not {":", "/"} & set(text):
        return text
    namespace, _, name = text.removeprefix("system:serviceaccount:").replace("/", ":").partition(":")
    if not (types.is_name(namespace) and types.is_name(name)):
        raise BadInput("--as takes a service account: system:serviceaccount:NAMESPACE:NAME, or NAMESPACE/NAME")
    return f"system:serviceaccount:{namespace}:{name}"


def missing(
    run: Run, namespaces: tuple[str, ...], rights: list[Right], user: str = "", at_home: tuple[Right, ...] = AT_HOME
) -> list[Finding]:
    scopes = [(each, namespace) for namespace in namespaces or run.policy.namespaces or ("",) for each in rights]
    found = []
    for right, namespace in dict.fromkeys([*scopes, *((each, run.cluster.home) for each in at_home)]):
        if verbs := denied(run.api, right, namespace, user):
            resource = f"{right.type.qualified}/{right.subresource}".rstrip("/")
            message = f"{user or 'podmend'} has {MissingRight(', '.join(verbs), resource, namespace)}"
            found.append(
                Finding(
                    check="rights",
                    message=message,
                    fix=rule_to_add(Right(right.type, verbs, right.subresource, right.name), namespace),
                )
            )
    return list(dict.fromkeys(found))
