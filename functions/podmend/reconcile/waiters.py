"""Whoever frees a slot of the budget gives it to those who wait, and who may use it."""

from collections.abc import Container
from dataclasses import replace

from podmend.cluster import budget as store
from podmend.cluster import machine
from podmend.decide.gates import turn
from podmend.decide.progress import budget
from podmend.model.budget import BudgetEntry
from podmend.model.errors import PodmendError
from podmend.model.leases import BudgetView
from podmend.model.reference import Ref
from podmend.reconcile import slots
from podmend.reconcile.resource.loop import reconcile
from podmend.reconcile.resource.visit import Lead
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run


def next_in_turn(run: Run, view: BudgetView, served: Container[str] = ()) -> BudgetEntry | None:
    for waiter in budget.in_turn(view.lists):
        ref = slots.ref_of(waiter)
        if waiter.uid in served or not (ref and run.follows_restarts(ref) and run.serves(ref)):
            continue
        # A Namespace can only lower its share, so most waiters cost no read of theirs.
        if view.pauses(ref.namespace) or not turn.has_come(view.lists, waiter, run.policy, run.policy, run.api.now):
            continue
        if turn.has_come(view.lists, waiter, run.policy_in(ref.namespace), run.policy, run.api.now):
            return waiter
    return None


def serve(run: Run, outcome: Outcome) -> Outcome:
    """Reconciles waiters until no slot or no waiter is left.

    Past its deadline it stops if any slot is held, since whoever frees that one will serve the rest.
    Each waiter gets its own time: a 503 would bring back this call's event, and none for the waiter.
    """
    served: set[str] = set()
    while outcome.to_serve and run.writes and run.purpose.acts:
        # A waiter has nothing to do with the commit that this call is about.
        (namespace, view), own = outcome.to_serve.popitem(), replace(run.within(EVENT_SECONDS), commit="")
        try:
            view = view or store.read(own.api, run.cluster.home, namespace)
            late = view.lists.slots and machine.monotonic() > run.api.deadline
            waiter = None if late else next_in_turn(own, view, served)
        except PodmendError as error:
            outcome.errors.append(error)
            break
        if waiter:
            served.add(waiter.uid)
            done = reconcile(own, Ref.parse(waiter.ref), Lead(in_budget=True, budget=view))
            outcome.merge([done])
            outcome.to_serve.setdefault(namespace, None)
    return outcome
