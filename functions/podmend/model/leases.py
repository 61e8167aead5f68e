"""The two Leases that a decision can ask for: the budget's, and the resource's own."""

from dataclasses import dataclass, field

from podmend.model.objects import Obj, annotations
from podmend.model.questions import Question
from podmend.model.stored import PAUSED_IN, Budget, History, Restart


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
