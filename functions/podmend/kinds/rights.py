"""The rights that podmend needs, from what each kind declares. `make generate` puts them into the chart."""

from collections.abc import Iterable

from podmend.kinds.kind import Kind
from podmend.kinds.restartable import Restartable
from podmend.model import reference as types
from podmend.model.access import Right

LEASES = Right(types.LEASE, ("get", "create", "update"))
AT_HOME = (Right(types.CONFIG_MAP, ("get",), name="podmend"), LEASES)
_COMMON = (
    Right(types.POD, ("get", "list")),
    Right(types.EVENT, ("create",)),
    Right(types.NAMESPACE, ("get",), optional=True),
    Right(types.LEASE, (*LEASES.verbs, "list")),
)
_FOR_RESTARTS = (
    Right(types.POD, ("create",), "eviction"),
    Right(types.DISRUPTION_BUDGET, ("list",)),
    Right(types.QUOTA, ("list",)),
    Right(types.CONFIG_MAP, ("get",)),
    Right(types.VOLUME_CLAIM, ("get",)),
    Right(types.VOLUME_CLAIM, ("list",), optional=True),
    Right(types.SECRET, ("get",), when="readSecrets", on_request=True),
)
_FOR_DRY_RUNS = {
    "pod": (Right(types.POD, ("create",)),),
    "template": (Right(types.POD_TEMPLATE, ("create",)), Right(types.SERVICE_ACCOUNT, ("get",))),
}


def needed(kinds: Iterable[Kind], replacement_check: str) -> list[Right]:
    """In each namespace that podmend looks after."""
    rights = list(_COMMON)
    for kind in kinds:
        rights += (Right(kind.type, ("get", "list")), *kind.reads)
        rights += (right for write in kind.writes for right in write.rights)
        if isinstance(kind, Restartable):
            rights += (*_FOR_RESTARTS, *_FOR_DRY_RUNS[replacement_check])
    return list(dict.fromkeys(rights))
