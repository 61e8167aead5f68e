"""Which resources a sweep, a hook or a command is about."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from podmend.kinds.kind import Kind
from podmend.kinds.registry import KINDS
from podmend.model.objects import Obj, name
from podmend.model.reference import Ref
from podmend.reconcile.run import Run


@dataclass(frozen=True)
class Scope:
    namespaces: tuple[str, ...] = ()
    """Empty is all."""
    kinds: tuple[str, ...] = tuple(KINDS)
    selector: str = ""
    names: tuple[tuple[tuple[str, ...], str], ...] = ()
    """Each with the kinds that it may be of. Empty is all."""
    accepts: Callable[[Obj], bool] | None = None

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
        return not (self.selector or self.names or self.accepts)

    def has(self, kind: str, name: str) -> bool:
        return kind in self.kinds and (
            not self.names or any(kind in kinds and name == each for kinds, each in self.names)
        )

    def pages(self, run: Run, kind: Kind, namespace: str) -> Iterator[list[Obj]]:
        named = dict.fromkeys(f"metadata.name={each}" for kinds, each in self.names if kind.name in kinds)
        for fields in named if self.names else ("",):
            for page in run.api.pages(kind.type, namespace, self.selector, fields=fields):
                yield [resource for resource in page if self.accepts is None or self.accepts(resource)]

    def resources(self, run: Run) -> Iterator[tuple[Ref, Obj]]:
        for kind, namespace in self.lists(run):
            for page in self.pages(run, kind, namespace):
                yield from ((Ref(kind.name, each["metadata"]["namespace"], name(each)), each) for each in page)
