"""The gates that look at the rest of the fleet: the pause, the change's canaries and the budget."""

from datetime import datetime

from podmend.decide.gates.candidate import Candidate
from podmend.decide.progress import budget, tally
from podmend.decide.progress.restart import needs_mending
from podmend.model.budget import Budget, BudgetEntry
from podmend.model.observation import Observation
from podmend.model.plan import Hold
from podmend.model.policy import Policy
from podmend.model.reasons import Reason

WAITS = (Reason.CANARY, Reason.BUDGET)
"""A pod that is held for one of these joins the budget's waiters."""


def entry(observed: Observation, waits_for: str) -> BudgetEntry:
    return BudgetEntry(ref=str(observed.ref), uid=observed.uid, change=waits_for)


def has_come(lists: Budget, waiter: BudgetEntry, policy: Policy, installed: Policy, now: datetime) -> bool:
    """Whether it may take a slot now. One that holds a slot uses it again."""
    has_room = lists.slot(waiter.uid) is not None or budget.has_room(lists, waiter.namespace, policy, installed)
    return has_room and tally.admits(lists, waiter, now)


def pause(stale: Candidate) -> Hold | None:
    if not stale.observed.paused():
        return None
    return Hold(Reason.PAUSED, "podmend is paused" + ("" if stale.observed.budget().paused else " in this namespace"))


def zero_budget(stale: Candidate) -> Hold | None:
    limits = stale.observed.policy
    if 0 not in (limits.max_restarts, limits.max_restarts_per_namespace):
        return None
    setting = "max-restarts" if limits.max_restarts == 0 else "max-restarts-per-namespace"
    return Hold(Reason.MAX_RESTARTS, f"{setting} is 0")


def stopped_change(stale: Candidate) -> Hold | None:
    if not (change := stale.waits_for):
        return None
    observed, lists = stale.observed, stale.observed.budget().lists
    if tally.is_stopped(tally.of(lists, change, observed.now), observed.ref.namespace):
        return Hold(Reason.CHANGE_FAILED, f"the change {change} is stopped, since it has failed on other pods")
    if tally.has_too_many_failures(lists, observed.ref.namespace):
        return Hold(Reason.CHANGE_FAILED, "too many failed changes are on record; podmend release clears them")
    return None


def canary(stale: Candidate) -> Hold | None:
    observed, change = stale.observed, stale.waits_for
    if not change:
        return None
    lists, waiting = observed.budget().lists, f"waiting for the change {change} to prove itself on other pods"
    # Its failure would count against the change that it keeps, so a working pod can't be the new one's canary.
    if stale.kept_change and not needs_mending(stale.restart) and not tally.of(lists, change, observed.now).verified:
        return Hold(Reason.CANARY, f"{waiting}, or for this one to recover from the change {stale.kept_change.id}")
    return Hold(Reason.CANARY, waiting) if tally.canaries_ahead(lists, entry(observed, change), observed.now) else None


def slot(stale: Candidate) -> Hold | None:
    """Late failures can overfill the budget. A slot of its own then serves only a pod that needs mending."""
    observed, lists = stale.observed, stale.observed.budget().lists
    if not needs_mending(stale.restart):
        lists = lists.but(slots=tuple(each for each in lists.slots if each.uid != observed.uid))
    if has_come(lists, entry(observed, ""), observed.policy, observed.installed, observed.now):
        return None
    # The text is stored, so it doesn't say which limit is reached: that would change with each slot.
    share = "" if observed.policy.max_restarts_per_namespace is None else " and max-restarts-per-namespace"
    return Hold(Reason.BUDGET, f"waiting for the restart budget (max-restarts{share})")


def still_waiting(stale: Candidate) -> Hold | None:
    """It passed the costly gates when it began to wait, and meets them again on its turn."""
    waits = stale.observed.state.restart == "waiting" and not stale.observed.verdict_is_behind
    return canary(stale) or slot(stale) if waits else None


def in_the_way(stale: Candidate, reason: Reason) -> str:
    """Names the other resources that cause this hold. It changes with each slot, so it is never stored."""
    observed, change = stale.observed, stale.waits_for
    if reason not in (*WAITS, Reason.CHANGE_FAILED) or reason in observed.trusted:
        return ""
    lists = observed.budget().lists
    if reason is Reason.BUDGET:
        words, refs = "the slots are held by", [each.ref for each in lists.slots]
    elif reason is Reason.CANARY:
        ahead = tally.canaries_ahead(lists, entry(observed, change), observed.now)
        words, refs = "it waits for", [each.ref for each in ahead]
    else:
        words, refs = "it was stopped by", tally.stopped_by(tally.of(lists, change, observed.now))
    return f"{words} {budget.named(refs, observed.ref.namespace, name_all=observed.planning)}" if refs else ""
