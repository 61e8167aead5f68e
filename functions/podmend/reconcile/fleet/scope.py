"""Which resources a sweep, a hook or a command is about."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS
from podmend.kinds.restartable import Restartable
from podmend.model.objects import Obj, dig, name
from podmend.model.reference import Ref, ResourceType
from podmend.reconcile.fleet.lists import Lists
from podmend.reconcile.run import Run


@dataclass(frozen=True)
class Listed:
    """A resource that a list has brought."""

    kind: Kind
    resource: Obj
    lists: Lists

    @property
    def ref(self) -> Ref:
        return Ref(self.kind.name, self.resource["metadata"]["namespace"], name(self.resource))

    def lineage(self) -> dict[ResourceType, Obj]:
        """The claim, the pool and the template that it comes from."""
        if not isinstance(self.kind, Restartable):
            return {}
        namespace = self.ref.namespace
        return self.kind.lineage(self.resource, lambda type_, its_name: self.lists.get(type_, namespace, its_name))

    def comes_from(self, type_: ResourceType, its_name: str) -> bool:
        """An empty name stands for any. Its claim is its owner, so that takes no read."""
        if type_ == self.kind.claim_type and isinstance(self.kind, Restartable):
            found = self.kind.claim_name(self.resource)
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
    accepts: Callable[[Listed], bool] | None = None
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

    def _takes(self, listed: Listed) -> bool:
        is_named = not self.relatives or self.has(listed.kind.name, listed.ref.name)
        chosen = is_named or any(listed.comes_from(*each) for each in self.relatives)
        return chosen and (self.accepts is None or self.accepts(listed))

    def pages(self, kind: Kind, lists: Lists) -> Iterator[list[Listed]]:
        named = dict.fromkeys(f"metadata.name={each}" for kinds, each in self.names if kind.name in kinds)
        for fields in named if self.names and not self.relatives else ("",):
            for page in lists.api.pages(kind.type, lists.namespace, self.selector, fields=fields):
                yield list(filter(self._takes, (Listed(kind, resource, lists) for resource in page)))

    def resources(self, run: Run) -> Iterator[tuple[Ref, Obj]]:
        for kind, namespace in self.lists(run):
            for page in self.pages(kind, Lists(run.api, namespace)):
                yield from ((each.ref, each.resource) for each in page)
