"""Gives up on failed restarts: their slots are freed, and they no longer count against their changes."""

from collections.abc import Callable
from dataclasses import replace

from podmend.decide.progress import budget, tally
from podmend.model.budget import Budget
from podmend.model.leases import BudgetView
from podmend.model.purpose import RESTART_JOBS, Purpose
from podmend.model.reference import Ref
from podmend.model.report import Result
from podmend.reconcile import slots
from podmend.reconcile.resource.loop import reconcile
from podmend.reconcile.resource.visit import Lead
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run

Chosen = Callable[[str, Ref], bool]
"""By a change's ID and a resource."""


def releasing(run: Run, *, all_unready: bool) -> Run:
    """A run that releases what it reconciles, and restarts nothing."""
    return replace(run, purpose=Purpose.RELEASE_UNREADY if all_unready else Purpose.RELEASE, jobs=RESTART_JOBS)


def is_release(result: Result | None) -> bool:
    return result is not None and any(action.verb == "release" for action in result.actions)


def release(run: Run, ref: Ref) -> Outcome:
    return reconcile(run.within(EVENT_SECONDS), ref, Lead(in_budget=True))


def unready_slots(run: Run, view: BudgetView) -> dict[str, Ref]:
    """By the resource's UID, the slots whose replacement isn't ready or is overdue, or that nobody looks after."""
    looking = releasing(run.dry(), all_unready=True)

    def unready(ref: Ref) -> bool:
        if not run.policy.covers(ref.kind, ref.namespace):
            return True
        outcome = release(looking, ref)
        if outcome.errors:
            raise outcome.errors[0]
        return is_release(outcome.results.get(ref))

    return {slot.uid: ref for slot in view.lists.slots if (ref := slots.ref_of(slot)) and unready(ref)}


def left_behind(run: Run, view: BudgetView, chosen: Chosen) -> list[Ref]:
    """The resources that `forgive` would release. They may be gone or mended, or outside the policy by now."""
    counted = [
        ref
        for change, each in view.lists.changes.items()
        for text in (*each.failures.values(), *each.unproven.values())
        if (ref := slots.ref_of(text)) and chosen(change, ref)
    ]
    return list(dict.fromkeys((*counted, *_uncovered(run, view.lists, chosen).values())))


def forgive(run: Run, view: BudgetView, chosen: Chosen) -> None:
    """Call it after `release`: a record that still tells of a failure would bring that back."""

    def is_chosen(change: str, text: str) -> bool:
        ref = slots.ref_of(text)
        return ref is None or chosen(change, ref)

    def update(current: BudgetView) -> Budget:
        lists = budget.without_the_gone(current.lists, _uncovered(run, current.lists, chosen), run.policy, run.api.now)
        return tally.forgiven(lists, is_chosen)

    slots.change(run.within(EVENT_SECONDS), view.namespace, update)


def _uncovered(run: Run, lists: Budget, chosen: Chosen) -> dict[str, Ref]:
    """By UID, the slots that nobody would ever free, since the policy no longer covers their resources."""
    refs = ((slot, slots.ref_of(slot)) for slot in lists.slots)
    return {
        slot.uid: ref
        for slot, ref in refs
        if ref and chosen(slot.change, ref) and not run.policy.covers(ref.kind, ref.namespace)
    }
