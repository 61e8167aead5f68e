"""Whoever frees a slot of the budget gives it to those who wait."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

from podmend.cluster import budget as store
from podmend.cluster import machine
from podmend.decide.progress import budget
from podmend.kinds.registry import KINDS
from podmend.model.errors import BadInput, Conflict, PodmendError
from podmend.model.leases import BudgetView
from podmend.model.observation import Job
from podmend.model.reference import Ref
from podmend.model.stored import BudgetEntry
from podmend.reconcile.resource.loop import reconcile
from podmend.reconcile.resource.visit import Visit
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run


def ref_of(claim: BudgetEntry) -> Ref | None:
    """None for a damaged entry."""
    with suppress(BadInput):
        ref = Ref.parse(claim.ref)
        return ref if ref.kind in KINDS else None
    return None


def next_in_turn(run: Run, view: BudgetView, served: Container[str] = ()) -> BudgetEntry | None:
    def eligible(claim: BudgetEntry) -> bool:
        ref = ref_of(claim) if claim.uid not in served and not view.pauses(claim.namespace) else None
        return bool(ref and run.policy.covers(ref.kind, ref.namespace) and run.serves(ref))

    full = run.policy.max_restarts is not None and len(view.lists.slots) >= run.policy.max_restarts
    return None if full else budget.next_waiter(view.lists, run.policy_in, eligible)


def serve(run: Run, outcome: Outcome) -> Outcome:
    """Reconciles waiters until no slot or no waiter is left.

    Past its deadline it stops if any slot is held, since whoever frees that one will serve the rest.
    Each waiter gets its own time: a 503 would bring back this call's event, and none for the waiter.
    """
    served: set[str] = set()

    while outcome.freed and run.writes and run.acting and Job.DRIFT in run.jobs:
        # A waiter has nothing to do with the commit that this call is about.
        (namespace, view), own = outcome.freed.popitem(), replace(run.within(EVENT_SECONDS), commit="")
        try:
            view = view or store.read(own.api, run.cluster.home, namespace)
            late = view.lists.slots and machine.monotonic() > run.api.deadline
            if not late and (claim := next_in_turn(own, view, served)):
                outcome.freed[namespace] = _give_turn(own, view, claim, served, outcome)
        except PodmendError as error:
            outcome.errors.append(error)
            break
    return outcome


def _give_turn(run: Run, view: BudgetView, claim: BudgetEntry, served: set[str], outcome: Outcome) -> BudgetView | None:
    """Returns the budget as it is afterwards, if that is known."""
    home, ref = run.cluster.home, Ref.parse(claim.ref)
    try:
        view = store.replace(run.api, home, view, budget.reserve(view.lists, claim, run.policy_in(ref.namespace)))
    except Conflict:
        return None
    served.add(claim.uid)
    turn = reconcile(Visit(run, ref, in_budget=True, budget=view))
    outcome.merge([turn])
    if turn.budget and budget.unreserve(turn.budget.lists, claim.uid) == turn.budget.lists:
        return turn.budget
    api = run.api.within(EVENT_SECONDS)
    return store.update(api, home, view.namespace, lambda current: budget.unreserve(current.lists, claim.uid))


def handle(run: Run, ref: Ref, *, deleted: bool = False, executor: int = 0) -> Outcome:
    """What an event about one resource leads to."""
    if not run.policy.covers(ref.kind, ref.namespace):
        return Outcome()
    return serve(run, reconcile(Visit(run, ref, in_budget=deleted and Job.DRIFT in run.jobs, executor=executor)))
