"""What a decision sees: one read of a resource and its pods, plus the answers to whatever it has asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, Generic, TypeVar

from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, annotations, generation, uid
from podmend.model.policy import Policy
from podmend.model.reference import DISRUPTION_BUDGET, QUOTA, Ref, ResourceType
from podmend.model.stored import OBSERVED_GENERATION, Budget, History, State

T = TypeVar("T")


class Job(StrEnum):
    DRIFT = "drift"
    PRUNE = "prune"
    READINESS = "readiness"


ALL_JOBS = frozenset(Job)


@dataclass(frozen=True)
class Question(Generic[T]):
    @property
    def lasting(self) -> bool:
        """The answer may be kept for the last read under the Lease, so that no call comes between that and the act."""
        return False


@dataclass(frozen=True)
class DryRun:
    pod: Obj | None = None
    """The pod as admission left it. None if it was refused, or checked only as a template."""
    refusal: Obj | None = None
    """The server's Status. It may quote secrets."""


@dataclass(frozen=True)
class BudgetView:
    lists: Budget = field(default_factory=Budget)
    paused: bool = False
    namespace: str = ""
    """Where its Lease is. Empty while there is none."""
    lease: Obj | None = None


@dataclass(frozen=True)
class LeaseView:
    history: History = field(default_factory=History)
    lease: Obj | None = None


@dataclass(frozen=True)
class AskBudget(Question[BudgetView]):
    pass


@dataclass(frozen=True)
class AskLease(Question[LeaseView]):
    pass


@dataclass(frozen=True)
class AskDryRun(Question[DryRun]):
    lasting = True
    key: tuple[object, ...]
    pod: Obj = field(compare=False)


@dataclass(frozen=True)
class AskEviction(Question[Obj | None]):
    """The Status with which an eviction would be refused, if it would."""

    lasting = True
    name: str
    uid: str


@dataclass(frozen=True)
class AskSuspendable(Question[bool]):
    """Whether the application's CRD has `spec.suspend`."""

    lasting = True


@dataclass(frozen=True)
class AskObject(Question[Obj | None]):
    type: ResourceType
    name: str


@dataclass(frozen=True)
class AskList(Question[list[Obj]]):
    type: ResourceType
    selector: str = ""

    @property
    def lasting(self) -> bool:
        return self.type in (QUOTA, DISRUPTION_BUDGET)


class Need(Exception):
    """A decision wants more evidence. Whoever runs it finds the answer and runs it again."""

    def __init__(self, question: Question[Any] | None) -> None:
        self.question = question
        """None asks for a full, fresh read."""


@dataclass(frozen=True)
class Observation:
    ref: Ref
    resource: Obj
    now: datetime
    """The API server's time."""
    policy: Policy
    faults: tuple[str, ...] = ()
    """Settings that couldn't be understood."""
    pods: tuple[Obj, ...] = ()
    counted: bool = True
    """False where the operator's status excused this event from listing the executors."""
    service: Obj | None = None
    jobs: frozenset[Job] = ALL_JOBS
    planning: bool = False
    """Nothing will be written, and a missing right only skips a check."""
    catch_up: bool = False
    """No edit can have landed just before this read's writes, so the operator has had its turn."""
    enrolled: bool = False
    """The budget is known to list this resource."""
    evidence: Mapping[Question[Any], Any] = field(default_factory=dict)

    def ask(self, question: Question[T], skipped: T) -> T:
        """The answer. Without the right to find it out, a plan carries on with `skipped`, and anything else stops."""
        if question not in self.evidence:
            raise Need(question)
        answer: T | MissingRight = self.evidence[question]
        if not isinstance(answer, MissingRight):
            return answer
        if self.planning:
            return skipped
        raise answer

    def budget(self) -> BudgetView:
        return self.ask(AskBudget(), BudgetView())

    def history(self) -> History:
        return self.ask(AskLease(), LeaseView()).history

    @cached_property
    def state(self) -> State:
        stored = State.read(self.resource)
        return stored if stored.uid == self.uid else State(uid=self.uid)

    @property
    def uid(self) -> str:
        return uid(self.resource)

    @property
    def generation(self) -> int:
        return generation(self.resource)

    @property
    def verdict_is_behind(self) -> bool:
        """The spec was edited since podmend's last verdict, or since creation if there is none."""
        return annotations(self.resource).get(OBSERVED_GENERATION, "1") != str(self.generation)
