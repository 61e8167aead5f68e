"""What podmend must know of an upstream kind. A new kind subclasses one of these and joins `registry.KINDS`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from podmend.model.decision import Patch
from podmend.model.objects import Obj, dig, labels
from podmend.model.observation import Observation
from podmend.podspec.leaves import Leaves, Path


@dataclass(frozen=True)
class Crew:
    """The pods of the current attempt."""

    role: str
    """What users call the leader: driver, server or pod."""
    leader: Obj | None
    attempt: str
    executors: Sequence[Obj] = ()
    required: int = 0
    inactive: str = ""
    """Why nothing is expected to run."""


@dataclass(frozen=True)
class Template:
    """What the operator would build from a spec."""

    pod: Obj
    """For a dry run. It has no name yet."""
    leaves: Leaves
    """The part whose change needs a new pod."""
    fault: str = ""
    """Why the operator can't build it."""
    unknown: Sequence[str] = ()
    """Fields that are not in podmend's PodSpec."""


@dataclass(frozen=True)
class Finding:
    """How a pod differs from a spec. No fields and no doubt: it is current."""

    fields: tuple[str, ...] = ()
    doubt: str = ""
    """Why the evidence falls short."""
    lasting: bool = True
    """Asking again would give the same."""


def beyond(resource: Obj, path: str, known: set[str]) -> list[str]:
    """The paths of the keys at `path` that aren't known."""
    found = dig(resource, *path.split("."))
    return [f"{path}.{key}" for key in found if key not in known] if isinstance(found, dict) else []


class Kind(ABC):
    name: ClassVar[str]
    """Its key in `WATCHED`."""
    pod_label: ClassVar[str]
    """Every pod of this kind carries it."""

    def owner_of(self, pod: Obj) -> str | None:
        """The name of the resource that a pod claims to belong to. Only a hint."""
        return labels(pod).get(self.pod_label)

    def pod_name(self, resource: Obj) -> str | None:
        """The leader's name, where the resource alone tells it."""
        return None

    def service_name(self, resource: Obj) -> str | None:
        return None

    def required(self, resource: Obj) -> int:
        """How many ready executors it needs."""
        return 0

    def tally(self, resource: Obj) -> int | None:
        """How many executors run by the operator's status, if that is complete enough to go by."""
        return None

    @abstractmethod
    def crew(self, seen: Observation) -> Crew: ...


class Rebuilt(Kind):
    """A kind whose operator builds a new pod when the old one is gone, and never otherwise."""

    conditions: ClassVar[bool] = False
    """Its status keeps the conditions of others."""

    @abstractmethod
    def template(self, resource: Obj) -> Template: ...

    @abstractmethod
    def visible(self, pod: Obj, resource: Obj) -> Leaves:
        """A live or dry-run pod, as the leaves that a template would have."""

    @abstractmethod
    def field_name(self, path: Path, resource: Obj) -> str:
        """A leaf's path in the resource."""

    def dropped(self, resource: Obj) -> list[str]:
        """The fields of a manifest that never reach a pod."""
        return list(self.template(resource).unknown)

    def shows(self, path: Path) -> bool:
        """Whether the pod shows this leaf."""
        return True

    def reads_directly(self, path: Path) -> bool:
        """Whether this leaf is the operator's own text, which has no owner and is trusted without a dry run."""
        return False

    def excused(self, pod: Obj, resource: Obj) -> set[Path]:
        """Leaves that the operator which built this pod may have passed on otherwise, or not at all."""
        return set()

    def unseen(self, seen: Observation, template: Template, pod: Obj) -> Finding:
        """Judges the leaves that an unstamped pod doesn't show."""
        return Finding()

    def off_limits(self, resource: Obj, pod: Obj | None, now: datetime) -> str:
        """Why no pod would, or should, follow an eviction."""
        return ""

    def pooled(self, resource: Obj) -> bool:
        """Whether another controller replaces it as a whole, so that podmend writes nothing."""
        return False

    def obstacle(self, resource: Obj, pod: Obj) -> str:
        """Why the operator that built this pod couldn't build the next."""
        return ""

    def unpin(self, seen: Observation, evicted: str) -> Patch | None:
        """What an operator needs before it replaces the evicted pod of that name."""
        return None

    def repair(self, seen: Observation, pod: Obj) -> tuple[Patch | None, str]:
        """A fix that needs no restart, and a word on edits that nothing will apply."""
        return None, ""
