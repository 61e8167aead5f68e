"""One call's dealings with one resource: what it knows beyond the cluster, and what it has done."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from podmend.cluster import apply, metrics
from podmend.decide.plan import result_for
from podmend.model.errors import MissingRight, PodmendError, Refused
from podmend.model.leases import BudgetView
from podmend.model.objects import Obj
from podmend.model.plan import Event, Plan, StartRestart
from podmend.model.questions import Evidence
from podmend.model.reference import Ref
from podmend.model.report import Action, Result
from podmend.reconcile.run import Outcome, Run

REFUSED = "WriteRefused"


@dataclass
class Visit:
    run: Run
    ref: Ref
    in_budget: bool = False
    """The budget lists this name, or may do so for a resource that is gone."""
    executor: int = 0
    """The number of the ready executor that the event was about."""
    listed: tuple[Obj, Plan] | None = None
    """The resource, and the plan that a sweep made from its lists."""
    budget: BudgetView | None = None
    """The budget as this call has just read or written it. The next look uses it up."""
    known: tuple[set[str], Evidence] | None = None
    """A sweep's answers, which hold for the pods with these UIDs. The next look uses them up."""
    started: StartRestart | None = None
    remedy_refused: bool = False
    resource: Obj | None = None
    """As the latest look found it."""
    result: Result | None = None
    lacking: list[MissingRight] = field(default_factory=list)
    """The rights that the latest look did without."""
    refusals: list[str] = field(default_factory=list)
    outcome: Outcome = field(default_factory=Outcome)
    done: list[Action] = field(default_factory=list)

    def did(self, action: Action) -> None:
        if action.verb:
            self.done.append(action.but(done=True))
            metrics.ACTIONS.labels(self.ref.kind, action.verb).inc()

    def changed_budget(self, view: BudgetView, *, freed: bool = False) -> BudgetView:
        if freed or self.ref.namespace in self.outcome.freed:
            self.outcome.freed[self.ref.namespace] = view
        self.outcome.budget = view
        return view

    def announce(self, resource: Obj, events: Iterable[Event]) -> None:
        """A failure is kept for the answer: what the Event tells of is done, and must be followed up."""
        try:
            apply.announce(self.run.api.finishing(), resource, events, self.run.commit)
        except Refused as error:
            if "NamespaceTerminating" not in str(error.status):
                self._note(error)
        except PodmendError as error:
            self.outcome.errors.append(error)

    def refused(self, error: Refused) -> None:
        """No retry would help, so this is no failure of the call. It is this resource's trouble alone."""
        self._note(error)
        if self.resource and self.run.writes:
            self.announce(self.resource, [Event(REFUSED, str(error), warning=True, once=True)])

    def _note(self, error: Refused) -> None:
        metrics.REFUSALS.labels(self.ref.kind, self.ref.namespace).inc()
        self.refusals.append(str(error))

    def close(self) -> Outcome:
        """Reports the latest look, with all that was done on the way there."""
        outcome = self.outcome
        outcome.errors += self.lacking
        if not (self.result or outcome.errors or self.refusals):
            return outcome
        result = self.result or result_for(self.ref)
        if self.started and not (result.drift and result.drift.fields):
            # The replacement came so fast that the last look no longer says why.
            result = result.but(message=f"{self.started.event.message}; {result.message}")
        made = {(action.verb, action.target) for action in self.done}
        left = [action for action in result.actions if (action.verb, action.target) not in made]
        error = "; ".join(dict.fromkeys(map(str, (*outcome.errors, *self.refusals)))) or None
        outcome.results[self.ref] = result.but(actions=(*self.done, *left), error=error)
        self.run.log(outcome.results[self.ref])
        return outcome
