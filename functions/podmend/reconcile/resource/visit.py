"""One call's dealings with one resource: what it knows beyond the cluster, and what it has done."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from podmend.cluster import apply, metrics
from podmend.decide.plan import result_for
from podmend.model.errors import MissingRight, PodmendError, Refused
from podmend.model.leases import AskBudget, BudgetView
from podmend.model.objects import Obj
from podmend.model.plan import Event, Plan
from podmend.model.questions import Evidence, Question
from podmend.model.reference import Ref
from podmend.model.report import Action, Result
from podmend.model.text import joined
from podmend.reconcile.run import Outcome, Run

REFUSED = "WriteRefused"


@dataclass(frozen=True)
class Lead:
    """What the caller already knows of a resource."""

    in_budget: bool = False
    """The budget lists this name, or may do so for a resource that is gone."""
    executor: int = 0
    """The number of the ready executor that the event was about."""
    budget: BudgetView | None = None
    """The budget as the caller has just read or written it."""
    listed: tuple[Obj, Plan] | None = None
    """The resource, and a plan that a sweep made from its lists and that needs no fresh read."""
    known: tuple[set[str], Evidence] | None = None
    """A sweep's answers, which hold for the pods with these UIDs."""
    relatives: tuple[tuple[str, int], Evidence] | None = None
    """The claim, pool and template from a sweep's lists, which hold for the resource with this UID and generation."""


@dataclass
class Visit:
    run: Run
    ref: Ref
    lead: Lead
    """The next look uses it up."""
    at_hand: dict[Question[Any], object] = field(default_factory=dict)
    """The Leases as this call has just written them. The next look uses them up."""
    remedy_refused: bool = False
    latest: tuple[Obj, Result] | None = None
    """The resource as the latest look found it, and that look's result."""
    lacking: list[MissingRight] = field(default_factory=list)
    """The rights that the latest look did without."""
    refusals: list[str] = field(default_factory=list)
    done: list[tuple[Action, str]] = field(default_factory=list)
    """Each with the words for a restart that it began."""
    outcome: Outcome = field(default_factory=Outcome)

    def did(self, action: Action, restart: str = "") -> None:
        if action.verb:
            self.done.append((action.but(done=True), restart))
            metrics.ACTIONS.labels(self.ref.kind, action.verb).inc()

    def wrote_budget(self, view: BudgetView) -> None:
        """Any write may have made room, if only by counting a canary as verified."""
        self.at_hand[AskBudget()] = self.outcome.to_serve[self.ref.namespace] = view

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
        if self.latest and self.run.writes:
            self.announce(self.latest[0], [Event(REFUSED, str(error), warning=True, once=True)])

    def _note(self, error: Refused) -> None:
        metrics.REFUSALS.labels(self.ref.kind, self.ref.namespace).inc()
        self.refusals.append(str(error))

    def close(self) -> Outcome:
        """Reports the latest look, with all that was done on the way there."""
        outcome = self.outcome
        outcome.errors += self.lacking
        if not (self.latest or outcome.errors or self.refusals):
            return outcome
        result = self.latest[1] if self.latest else result_for(self.ref)
        if not (result.drift and result.drift.fields):
            # A replacement may come so fast that the last look no longer says why.
            result = result.but(message=joined(*(restart for _, restart in self.done), result.message))
        done = [action for action, _ in self.done]
        made = {(action.verb, action.target) for action in done}
        left = [action for action in result.actions if (action.verb, action.target) not in made]
        error = "; ".join(dict.fromkeys(map(str, (*outcome.errors, *self.refusals)))) or None
        outcome.results[self.ref] = result.but(actions=(*done, *left), error=error)
        self.run.log(outcome.results[self.ref])
        return outcome
