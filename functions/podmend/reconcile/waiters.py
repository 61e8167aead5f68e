"""Whoever frees a slot of the budget gives it to those who wait."""

import time
from contextlib import suppress

from podmend.cluster import budget
from podmend.model.errors import BadInput, PodmendError
from podmend.model.observation import BudgetView, Job
from podmend.model.reference import Ref
from podmend.model.stored import Claim
from podmend.reconcile.flight import Flight
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run


def ref_of(claim: Claim) -> Ref | None:
    with suppress(BadInput):
        return Ref.parse(claim.ref)
    return None


def enrolled(run: Run, views: list[BudgetView]) -> set[Ref]:
    """The resources that hold a slot or wait for one."""
    refs = (ref_of(claim) for view in views for claim in (*view.lists.slots, *view.lists.waiters))
    return {ref for ref in refs if ref and run.policy.covers(ref.kind, ref.namespace)}


def serve(run: Run, outcome: Outcome) -> Outcome:
    """Reconciles waiters until the slots are full, none is left, or time is up and a later call is due to free a slot.

    Each waiter gets its own time: a 503 would bring back this call's event, and none for the waiter.
    """
    served: set[Ref] = set()
    while outcome.freed and run.writes and run.acting and Job.DRIFT in run.jobs:
        namespace, own = outcome.freed.pop(), run.within(EVENT_SECONDS)
        try:
            lists = budget.read(own.api, run.cluster.home, namespace).lists
        except PodmendError as error:
            outcome.errors.append(error)
            break
        if lists.slots and time.monotonic() > run.api.deadline:
            continue
        waiting = (ref for ref in map(ref_of, lists.waiters) if ref and ref not in served)
        ref = next((ref for ref in waiting if run.policy.covers(ref.kind, ref.namespace) and run.serves(ref)), None)
        if ref and not lists.full(run.policy.max_restarts):
            turn = Flight(own, ref, enrolled=True).fly()
            # One that lost the slot to another call keeps its place, and may be asked again.
            drift = turn.results[ref].drift if ref in turn.results else None
            if turn.errors or not (drift and drift.reason == "budget"):
                served.add(ref)
            outcome.merge([turn]).freed.add(namespace)
    return outcome


def reconcile(run: Run, ref: Ref, *, deleted: bool = False, executor: int = 0) -> Outcome:
    """What an event about one resource leads to."""
    if not run.policy.covers(ref.kind, ref.namespace):
        return Outcome()
    return serve(run, Flight(run, ref, enrolled=deleted and Job.DRIFT in run.jobs, executor=executor).fly())
