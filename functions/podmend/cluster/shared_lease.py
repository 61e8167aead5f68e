"""A Lease that holds shared state: one in the home namespace or, where that doesn't exist, one in each namespace."""

from dataclasses import dataclass

from podmend.cluster.api import Api
from podmend.model.errors import Gone
from podmend.model.objects import Obj, annotations, with_annotations
from podmend.model.reference import LEASE
from podmend.model.stored import MANAGED


@dataclass(frozen=True)
class SharedLease:
    api: Api
    name: str
    home: str
    namespace: str

    def read(self) -> Obj | None:
        for namespace in dict.fromkeys(filter(None, (self.home, self.namespace))):
            if lease := self.api.get(LEASE, namespace, self.name):
                return lease
        return None

    def write(self, lease: Obj | None, changes: dict[str, str | None]) -> Obj:
        """Raises Conflict unless `lease` is still what `read` would return."""
        merged = annotations(with_annotations(lease or {"metadata": {}}, changes))
        if lease:
            # Without its UID in the body, a PUT would bring back a deleted Lease.
            return self.api.replace(LEASE, lease | {"metadata": lease["metadata"] | {"annotations": merged}})
        body = {"metadata": {"name": self.name, "labels": MANAGED, "annotations": merged}}
        try:
            return self.api.create(LEASE, self.home, body)
        except Gone:
            if self.namespace in ("", self.home):
                raise
            return self.api.create(LEASE, self.namespace, body)
