"""The evidence that a decision can ask for. `cluster/evidence.py` finds the answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Generic, TypeVar

from podmend.model.objects import Obj
from podmend.model.plan import Patch
from podmend.model.reference import ResourceType

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Question(Generic[T]):
    check: ClassVar[str] = "a check"
    """What a plan says that it skipped, if it has no right to find the answer."""
    lasting: bool = field(default=False, compare=False)
    """The answer may be kept for the last read under the Lease, so that no call comes between that and the act."""
    optional: bool = field(default=False, compare=False)
    """The decision does without the right to find the answer, so lacking it is no error."""


@dataclass(frozen=True)
class DryRun:
    pod: Obj | None = None
    """The pod as admission left it. None if it was refused, or checked only as a template."""
    refusal: Obj | None = None
    """The server's Status. It may quote secrets."""


@dataclass(frozen=True)
class AskDryRun(Question[DryRun]):
    check = "the dry run of the replacement"
    key: tuple[object, ...]
    pod: Obj = field(compare=False)
    lasting: bool = field(default=True, compare=False, kw_only=True)


@dataclass(frozen=True)
class AskEviction(Question[Obj | None]):
    """The Status with which an eviction would be refused, if it would."""

    check = "the dry run of the eviction"
    name: str
    uid: str


@dataclass(frozen=True)
class AskResize(Question[str]):
    """Why the API server would refuse this resize, if it would."""

    check = "the dry run of the resize"
    key: tuple[object, ...]
    patch: Patch = field(compare=False)


@dataclass(frozen=True)
class Data:
    entries: Mapping[str, str]
    """A hash of each. It must never be stored as it is."""
    written: Mapping[str, datetime] = field(default_factory=dict)
    """When each entry's writer last wrote the object."""
    immutable: bool = False


@dataclass(frozen=True)
class AskData(Question[Data | None]):
    """What a ConfigMap or Secret holds. A sweep asks for each once."""

    check = "the check of ConfigMaps and Secrets"
    type: ResourceType
    name: str


@dataclass(frozen=True)
class AskKey(Question[str]):
    """The key for the digests of Secrets. Whoever first needs it makes it, but for a plan, which gets none."""

    check = "the check of Secrets"


@dataclass(frozen=True)
class AskPatched(Question[Obj]):
    """The resource as the API server would store it with one field of its spec set."""

    field: str
    value: bool


@dataclass(frozen=True)
class AskRight(Question[bool]):
    """Whether podmend has a right that no request makes use of. The answer is true, or a missing right."""

    check = "the check of followTemplates"
    type: ResourceType
    verb: str


@dataclass(frozen=True)
class AskObject(Question[Obj | None]):
    type: ResourceType
    name: str
    among: str | None = field(default=None, compare=False)
    """A label selector that the object matches. A sweep then answers for all its resources from one list."""


@dataclass(frozen=True)
class AskList(Question[list[Obj]]):
    type: ResourceType
    selector: str = ""
    fields: str = ""
    shared: bool = field(default=False, compare=False)
    """A sweep may give all resources of a namespace the same answer."""


Evidence = Mapping[Question[Any], Any]


class Need(Exception):
    """A decision wants more evidence. Whoever runs it finds the answers and runs it again."""

    def __init__(self, *questions: Question[Any]) -> None:
        self.questions = questions
