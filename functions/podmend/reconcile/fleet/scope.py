"""Which resources a sweep, a hook or a command is about."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.objects import Obj, dig, name
from podmend.model.reference import Ref, ResourceType
from podmend.reconcile.run import Run


@dataclass
class Relatives:
    """The claims, pools and templates of a namespace, or of all. Each type is listed once, when it is first needed."""

    run: Run
    namespace: str
    _lists: dict[ResourceType, dict[tuple[str, str], Obj]] = field(default_factory=dict)

    def get(self, type_: ResourceType, namespace: str, its_name: str) -> Obj | None:
        if type_ not in self._lists:
            found = self.run.api.find(type_, self.namespace)
            self._lists[type_] = {(each["metadata"]["namespace"], name(each)): each for each in found}
        return self._lists[type_].get((namespace, its_name))


class Listed(Obj):
    """A resource as `Scope.accepts` gets it. It can tell what it comes from."""

    def __init__(self, kind: Kind, resource: Obj, relatives: Relatives) -> None:
        super().__init__(resource)
        self.kind, self._relatives = kind, relatives

    def lineage(self) -> dict[ResourceType, Obj]:
        if not isinstance(self.kind, Restartable):
            return {}
        namespace = self["metadata"]["namespace"]
        return self.kind.lineage(self, lambda type_, its_name: self._relatives.get(type_, namespace, its_name))

    def comes_from(self, type_: ResourceType, its_name: str) -> bool:
        """An empty name stands for any. Its claim is its owner, so that takes no read."""
        if type_ == self.kind.claim_type and isinstance(self.kind, Restartable):
            found = self.kind.claim_name(self)
        else:
            found = dig(self.lineage().get(type_), "metadata", "name")
        return found is not None and its_name in ("", found)


@dataclass(frozen=True)
class Scope:
    namespaces: tuple[str, ...] = ()
    """Empty is all."""
    kinds: tuple[str, ...] = tuple(KINDS)
    selector: str = ""
    names: tuple[tuple[tuple[str, ...], str], ...] = ()
    """Each with the kinds that it may be of. Empty is all."""
    accepts: Callable[[Obj], bool] | None = None
    relatives: tuple[tuple[ResourceType, str], ...] = ()
    """Besides the `names`, those that come from one of these, such as a claim. An empty name stands for any."""

    def lists(self, run: Run) -> list[tuple[Kind, str]]:
        """Each kind and namespace to list. The policy narrows the scope, and so do the run's jobs."""
        allowed = run.policy.namespaces
        namespaces = [each for each in self.namespaces if not allowed or each in allowed]
        return [
            (KINDS[kind], namespace)
            for kind in self.kinds
            if kind in run.policy.kinds and run.work(kind)
            for namespace in (namespaces if self.namespaces else allowed or ("",))
        ]

    @property
    def whole(self) -> bool:
        return not (self.selector or self.names or self.accepts or self.relatives)

    @property
    def is_by_name(self) -> bool:
        """It names single resources. A claim's name stands for one too."""
        claim_types = {kind.claim_type for kind in KINDS.values()}
        return bool(self.names) or any(name and type_ in claim_types for type_, name in self.relatives)

    def has(self, kind: str, name: str) -> bool:
        """By its name alone."""
        is_named = any(kind in kinds and name == each for kinds, each in self.names)
        return kind in self.kinds and (is_named or not (self.names or self.relatives))

    def _takes(self, resource: Listed) -> bool:
        is_named = not self.relatives or self.has(resource.kind.name, name(resource))
        chosen = is_named or any(resource.comes_from(*each) for each in self.relatives)
        return chosen and (self.accepts is None or self.accepts(resource))

    def pages(self, run: Run, kind: Kind, namespace: str) -> Iterator[list[Obj]]:
        named = dict.fromkeys(f"metadata.name={each}" for kinds, each in self.names if kind.name in kinds)
        relatives = Relatives(run, namespace)
        for fields in named if self.names and not self.relatives else ("",):
            for page in run.api.pages(kind.type, namespace, self.selector, fields=fields):
                yield [resource for resource in page if self.whole or self._takes(Listed(kind, resource, relatives))]

    def resources(self, run: Run) -> Iterator[tuple[Ref, Obj]]:
        for kind, namespace in self.lists(run):
            for page in self.pages(run, kind, namespace):
                yield from ((Ref(kind.name, each["metadata"]["namespace"], name(each)), each) for each in page)
