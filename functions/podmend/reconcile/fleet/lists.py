"""What a pass over many resources lists once, so that it needn't read an object for each of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from podmend.cluster import lease
from podmend.cluster.api import Api
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, name
from podmend.model.reference import LEASE, ResourceType


@dataclass
class Lists:
    """Each type is listed when it is first needed."""

    api: Api
    namespace: str
    """Empty is all."""
    _found: dict[tuple[ResourceType, str], dict[tuple[str, str], Obj] | MissingRight] = field(default_factory=dict)

    def try_getting(
        self, type_: ResourceType, namespace: str, its_name: str, selector: str = ""
    ) -> Obj | MissingRight | None:
        if (type_, selector) not in self._found:
            self._found[type_, selector] = self._list(type_, selector)
        found = self._found[type_, selector]
        return found if isinstance(found, MissingRight) else found.get((namespace, its_name))

    def get(self, type_: ResourceType, namespace: str, its_name: str) -> Obj | None:
        if isinstance(found := self.try_getting(type_, namespace, its_name), MissingRight):
            raise found
        return found

    def _list(self, type_: ResourceType, selector: str) -> dict[tuple[str, str], Obj] | MissingRight:
        try:
            found: Iterable[Obj]
            if type_ == LEASE and not selector:
                found = lease.of_resources(self.api, self.namespace)
            else:
                found = self.api.find(type_, self.namespace, selector)
            return {(each["metadata"]["namespace"], name(each)): each for each in found}
        except MissingRight as error:
            return error
