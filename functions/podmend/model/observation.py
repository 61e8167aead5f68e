"""What a decision sees: one read of a resource and its pods, plus the answers to whatever it has asked for."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, BudgetView
from podmend.model.objects import Obj, annotations, generation, uid
from podmend.model.policy import Mode, Policy
from podmend.model.purpose import Purpose, Work
from podmend.model.questions import Evidence, Need, Question
from podmend.model.reasons import Reason
from podmend.model.reference import Ref
from podmend.model.stored import OBSERVED_GENERATION, State

T = TypeVar("T")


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
    policy_unread: bool = False
    """The first fault is that podmend may not read the Namespace."""
    commit: str = ""
    """The commit whose sync led to this call."""
    counted: bool = True
    """False where the operator's status excused this event from listing the executors."""
    work: Work = field(default_factory=Work)
    purpose: Purpose = Purpose.ACT
    installed: Policy = field(default_factory=Policy)
    """The policy before any annotation of a Namespace or a resource."""
    in_budget: bool = False
    """The budget lists its name, whatever its annotations say."""
    remedy_refused: bool = False
    """The API server has just refused to evict or resize its pod."""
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

    def why_not_enforced(self, mode: Mode | None = None) -> str:
        """What holds an act that has no gates of its own. `mode` is that act's own switch, if it is set."""
        if self.faults:
            return self.faults[0]
        if (mode := mode or self.policy.mode) != "enforce":
            return f"the mode is {mode}"
        return "podmend is paused" if self.paused() else ""

    @property
    def planning(self) -> bool:
        """Nothing will be written, and a missing right only skips a check."""
        return self.purpose.only_looks or self.policy.dry_run

    @property
    def trusted(self) -> frozenset[Reason]:
        return self.purpose.trusted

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
