"""What a decision sees: one read of a resource and its pods, plus the answers to whatever it has asked for."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, annotations, generation, uid
from podmend.model.plan import Patch
from podmend.model.policy import Policy
from podmend.model.reference import Ref, ResourceType
from podmend.model.report import Reason
from podmend.model.stored import OBSERVED_GENERATION, PAUSED_IN, Budget, History, Restart, State

T = TypeVar("T")


class Job(StrEnum):
    DRIFT = "drift"
    PRUNE = "prune"
    READINESS = "readiness"


ALL_JOBS = frozenset(Job)
RESTART_JOBS = ALL_JOBS - {Job.PRUNE}
"""Those that follow restarts. That of a kind with no drift is part of its readiness."""


class Release(StrEnum):
    """Which replacements a user gives up on."""

    FAILED = "failed"
    """Those that have failed, or are unready for a cause that is a fault."""
    UNREADY = "unready"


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
class BudgetView:
    lists: Budget = field(default_factory=Budget)
    paused: bool = False
    """For all that this budget covers."""
    namespace: str = ""
    """Where its Lease is. Empty while there is none."""
    lease: Obj | None = None

    def pauses(self, namespace: str) -> bool:
        return self.paused or bool(self.lease and PAUSED_IN + namespace in annotations(self.lease))


@dataclass(frozen=True)
class LeaseView:
    history: History = field(default_factory=History)
    restart: Restart | None = None
    """The latest restart, as it was just before its eviction."""
    lease: Obj | None = None


@dataclass(frozen=True)
class AskBudget(Question[BudgetView]):
    check = "the check of the budget and the pause"


@dataclass(frozen=True)
class AskLease(Question[LeaseView]):
    check = "the check of past restarts"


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
class AskData(Question[dict[str, str] | None]):
    """A hash of each entry of a ConfigMap or Secret. It must never be stored as it is. A sweep asks for each once."""

    check = "the check of ConfigMaps and Secrets"
    type: ResourceType
    name: str


@dataclass(frozen=True)
class AskKey(Question[str]):
    """The key for the digests of Secrets. Whoever first needs it makes it, but for a plan, which gets none."""

    check = "the check of Secrets"


@dataclass(frozen=True)
class AskIdle(Question[bool | None]):
    """Whether the pod at this address says that it is idle. None if it gives no answer."""

    address: str
    port: int
    path: str | None
    """None asks Spark for running jobs."""


@dataclass(frozen=True)
class AskPatched(Question[Obj]):
    """The resource as the API server would store it with one field of its spec set."""

    field: str
    value: bool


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
    inherited: tuple[Policy, tuple[str, ...]] | None = None
    """The policy and its faults, as they would be without the resource's own annotations."""
    commit: str = ""
    """The commit whose sync led to this call."""
    counted: bool = True
    """False where the operator's status excused this event from listing the executors."""
    jobs: frozenset[Job] = ALL_JOBS
    planning: bool = False
    """Nothing will be written, and a missing right only skips a check."""
    in_budget: bool = False
    """It may hold a slot, or wait for one, whatever its annotations say."""
    trusted: frozenset[Reason] = frozenset()
    """For `status`: a stored hold with one of these reasons is taken as it is, and not worked out again."""
    let_through: bool = False
    """For the plan of a rollout: report mode holds nothing."""
    started: Restart | None = None
    """The restart that this call has just begun, and that the resource may not record yet."""
    remedy_refused: bool = False
    """The API server has just refused to evict or resize its pod."""
    releasing: Release | None = None
    evidence: Evidence = field(default_factory=dict)
    memo: dict[Hashable, Any] = field(default_factory=dict, compare=False)
    """Costly results, kept so that a decision which is run again with an answer doesn't work them out again."""

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """The key must name all that the result depends on, besides this resource's version and the lasting answers."""
        key = (self.resource["metadata"].get("resourceVersion"), key)
        if key not in self.memo:
            self.memo[key] = work()
        result: T = self.memo[key]
        return result

    def expect(self, *questions: Question[Any]) -> None:
        """Asks for several answers at once, so that they are fetched side by side."""
        if unanswered := [question for question in questions if question not in self.evidence]:
            raise Need(*unanswered)

    def try_asking(self, question: Question[T]) -> T | MissingRight:
        self.expect(question)
        answer: T | MissingRight = self.evidence[question]
        return answer

    def ask(self, question: Question[T], skipped: T) -> T:
        """The answer. Without the right to find it, a plan or an optional question gets `skipped`. Others raise."""
        if not isinstance(answer := self.try_asking(question), MissingRight):
            return answer
        if self.planning or question.optional:
            return skipped
        raise answer

    def budget(self) -> BudgetView:
        return self.ask(AskBudget(), BudgetView())

    def paused(self) -> bool:
        return self.budget().pauses(self.ref.namespace)

    def lease(self) -> LeaseView:
        return self.ask(AskLease(), LeaseView())

    @cached_property
    def state(self) -> State:
        return State.of(self.resource)

    @property
    def uid(self) -> str:
        return uid(self.resource)

    @property
    def generation(self) -> int:
        return generation(self.resource)

    def stored(self, key: str) -> str | None:
        return annotations(self.resource).get(key)

    @property
    def verdict_is_behind(self) -> bool:
        """The spec was edited since podmend's last verdict, or since creation if there is none."""
        return (self.stored(OBSERVED_GENERATION) or "1") != str(self.generation)
