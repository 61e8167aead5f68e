"""The two Leases that a decision can ask for: the budget's, and the resource's own."""

from dataclasses import dataclass, field

from podmend.model.budget import PAUSED_IN, Budget
from podmend.model.objects import Obj, annotations
from podmend.model.questions import Question


@dataclass(frozen=True)
class BudgetView:
    lists: Budget = field(default_factory=Budget)
    paused: bool = False
    """For all that this budget covers."""
    namespace: str = ""
    """Where its Lease is. Empty while there is none."""
    lease: Obj | None = None
    missing: bool = False
    """Its lists are missing or damaged, so they must be filled from the records before a slot is given out."""

    def pauses(self, namespace: str) -> bool:
        return self.paused or bool(self.lease and PAUSED_IN + namespace in annotations(self.lease))


@dataclass(frozen=True)
class AskBudget(Question[BudgetView]):
    check = "the check of the budget and the pause"


@dataclass(frozen=True)
class AskLease(Question[Obj | None]):
    """The resource's Lease, which holds the record of its restarts."""

    check = "the check of its restarts"
