"""What podmend may do. A kind declares this once, and the chart's roles and guard and the doctor follow from it."""

from dataclasses import dataclass, field

from podmend.model.reference import POD, ResourceType


@dataclass(frozen=True)
class Right:
    type: ResourceType
    verbs: tuple[str, ...]
    subresource: str = ""
    name: str = ""
    optional: bool = False
    """podmend works without it, more cautiously, and says so."""
    when: str = ""
    """The chart's value that turns it on."""
    on_request: bool = False
    """Only an opt-in feature uses it, and says so where it is missing. The doctor doesn't ask for it."""

    @property
    def resource(self) -> str:
        return f"{self.type.plural}/{self.subresource}".rstrip("/")

    def rule(self) -> str:
        names = f", resourceNames: [{self.name}]" if self.name else ""
        verbs = ", ".join(self.verbs)
        return f'- {{apiGroups: ["{self.type.group}"], resources: [{self.resource}]{names}, verbs: [{verbs}]}}'


@dataclass(frozen=True)
class Patchable:
    """What podmend may patch in objects of one type. The guard refuses every other change."""

    type: ResourceType
    annotates: bool = True
    """It keeps annotations under `podmend.dev/` there."""
    removes: tuple[str, ...] = ()
    """Other annotations, which it may only remove."""
    spec: tuple[str, ...] = ()
    """The path of the one field below `spec` that it may set."""
    owner: str = ""
    """It may set that field only in objects that a resource of this kind owns."""
    conditions: bool = False
    """It keeps conditions of its own in the status."""
    shrinks: str = ""
    """A map in the status, from which it may only remove entries."""
    when: str = ""
    """The chart's value that turns it on."""

    @property
    def rights(self) -> tuple[Right, ...]:
        parts = ("", "status") if self.conditions or self.shrinks else ("",)
        return tuple(Right(self.type, ("patch",), part, when=self.when) for part in parts)


@dataclass(frozen=True)
class Resize:
    """podmend may resize the pods that a resource of this kind owns."""

    owner: str

    @property
    def rights(self) -> tuple[Right, ...]:
        return (Right(POD, ("patch",), "resize", on_request=True),)


@dataclass(frozen=True)
class Deletion:
    """The pods that podmend may delete, by their labels. An empty value matches any."""

    labels: dict[str, str] = field(hash=False)

    @property
    def rights(self) -> tuple[Right, ...]:
        return (Right(POD, ("delete",)),)
