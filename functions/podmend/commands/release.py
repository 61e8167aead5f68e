"""Gives up on failed replacements, so that their slots are free for others."""

from dataclasses import replace

from podmend.cluster import budget as store
from podmend.decide.progress import budget
from podmend.model.leases import BudgetView
from podmend.model.observation import RESTART_JOBS, Release
from podmend.model.reference import Ref
from podmend.model.report import Result
from podmend.reconcile import waiters
from podmend.reconcile.resource.loop import reconcile
from podmend.reconcile.resource.visit import Visit
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run


def releasing(run: Run, which: Release) -> Run:
    """A run that releases what it reconciles, and restarts nothing."""
    return replace(run, releasing=which, acting=False, jobs=RESTART_JOBS)


def is_release(result: Result | None) -> bool:
    return result is not None and any(action.verb == "release" for action in result.actions)


def release(run: Run, ref: Ref) -> Outcome:
    return reconcile(Visit(run.within(EVENT_SECONDS), ref, in_budget=True))


def unready_slots(run: Run, view: BudgetView) -> dict[str, Ref]:
    """By the resource's UID, the slots whose replacement isn't ready or is overdue, or that nobody looks after."""
    looking = replace(releasing(run, Release.UNREADY), planning=True)

    def unready(ref: Ref) -> bool:
        if not run.policy.covers(ref.kind, ref.namespace):
            return True
        outcome = release(looking, ref)
        if outcome.errors:
            raise outcome.errors[0]
        return is_release(outcome.results.get(ref))

    return {slot.uid: ref for slot in view.lists.slots if (ref := waiters.ref_of(slot)) and unready(ref)}


def release_slots(run: Run, view: BudgetView, slots: dict[str, Ref]) -> Outcome:
    """Also those of resources that the policy no longer covers."""
    store.update(run.api, run.cluster.home, view.namespace, lambda current: budget.forget(current.lists, *slots))
    covered = (ref for ref in slots.values() if run.policy.covers(ref.kind, ref.namespace))
    return Outcome().merge(release(replace(releasing(run, Release.UNREADY), planning=False), ref) for ref in covered)
