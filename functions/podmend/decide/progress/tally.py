"""How a change is doing across the fleet: how many of its restarts may be under way, and where it is stopped.

A change may have one more restart under way than it has verified. It is stopped while more than a tenth of its
finished restarts have failed, or its last three have: in the namespaces of those failures, and everywhere once two
have one. The tallies are on the budget's Lease, so the write that takes or frees a slot also counts.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from podmend.model.budget import Budget, BudgetEntry, Tally, namespace_of
from podmend.model.plan import Account
from podmend.model.record import Change, Phase
from podmend.model.stored import Stage

IDLE = timedelta(hours=1)
_PATIENCE = timedelta(minutes=10)
"""After this, a restart that is still unverified holds back only its own namespace."""
_VERIFIED_FOR_A_FAILURE = 10
_IN_A_ROW = 3
# All tallies must fit in the annotations of one Lease, and none that is stopped may be dropped.
_MOST_IDLE = 100
_MOST_FAILURES_OF_ONE = 200
_MOST_ON_RECORD = 500
_CROWDED, _SHARE_WHEN_CROWDED = 300, 30
"""From this many failures on record, a namespace that has left this many may add no more."""


def of(budget: Budget, change: str, now: datetime) -> Tally:
    tally = budget.changes.get(change)
    return Tally() if tally is None or (now - tally.last >= IDLE and _is_idle(budget, change)) else tally


def stopped_by(tally: Tally) -> list[str]:
    """The resources whose restarts stop it."""
    failed, found = len(tally.failures), list[str]()
    if 10 * failed > failed + tally.verified or failed >= _MOST_FAILURES_OF_ONE:
        found += tally.failures.values()
    elif len(tally.streak) >= _IN_A_ROW:
        found += (ref for uid, ref in tally.failures.items() if uid in tally.streak)
    if not tally.verified and len(tally.unproven) >= _IN_A_ROW:
        found += tally.unproven.values()
    return list(dict.fromkeys(found))


def is_stopped(tally: Tally, namespace: str) -> bool:
    namespaces = set(map(namespace_of, stopped_by(tally)))
    return namespace in namespaces or len(namespaces) > 1


def has_too_many_failures(budget: Budget, namespace: str) -> bool:
    """Whether too many failures are on record to risk another. Those who have left the most are held first."""
    left = [ref for each in budget.changes.values() for ref in (*each.failures.values(), *each.unproven.values())]
    if len(left) < _CROWDED:
        return False
    return len(left) >= _MOST_ON_RECORD or Counter(map(namespace_of, left))[namespace] >= _SHARE_WHEN_CROWDED


def under_way(budget: Budget, change: str) -> list[BudgetEntry]:
    return [slot for slot in budget.slots if slot.change == change and slot.stage is not Stage.FAILED]


def canaries_ahead(budget: Budget, entry: BudgetEntry, now: datetime) -> list[BudgetEntry]:
    """The restarts that it must wait for, if its change has as many under way as it may."""
    ahead = [
        slot
        for slot in under_way(budget, entry.change)
        if slot.uid != entry.uid and (slot.namespace == entry.namespace or now - slot.at < _PATIENCE)
    ]
    return ahead if len(ahead) > of(budget, entry.change, now).verified else []


def overdue(budget: Budget, now: datetime) -> list[BudgetEntry]:
    """The restarts that no longer hold back other namespaces, though nothing is known of their outcome."""
    return [
        slot for slot in budget.slots if slot.change and slot.stage is not Stage.FAILED and now - slot.at >= _PATIENCE
    ]


def admits(budget: Budget, entry: BudgetEntry, now: datetime) -> bool:
    if not entry.change:
        return True
    if is_stopped(of(budget, entry.change, now), entry.namespace) or has_too_many_failures(budget, entry.namespace):
        return False
    return not canaries_ahead(budget, entry, now)


def tolerates(budget: Budget, change: str, uid: str) -> bool:
    """Whether this failure is counted, and so rare that it needs no slot."""
    tally = budget.changes.get(change, Tally())
    return uid in tally.failures and tally.verified >= _VERIFIED_FOR_A_FAILURE * len(tally.failures)


def counted(budget: Budget, account: Account, slot: BudgetEntry | None, now: datetime) -> Budget:
    """With the outcome of the account's restart. `slot` is that restart's own, if the budget still has it.

    A restart gives up its slot in the write that counts its outcome, so no outcome counts twice.
    """
    restart = account.restart
    if restart.strayed:
        cut_short = replace(account, restart=restart.but(phase=Phase.ENDED, verified=False, strayed=False, mends=None))
        return counted(budget, cut_short, slot, now) if slot and slot.change else budget
    if restart.mends:
        budget = _with(budget, restart.mends, now, lambda tally: _with_mend(tally, account))
    if restart.change and restart.counted:
        budget = _with(budget, restart.change, now, lambda tally: _with_outcome(tally, account, uncounted=bool(slot)))
    return budget


def begun(budget: Budget, change: Change, now: datetime) -> Budget:
    return _with(budget, change, now, lambda tally: tally.but(last=now))


def forgiven(budget: Budget, chosen: Callable[[str, str], bool]) -> Budget:
    """Without the failures that are `chosen`, by the change's ID and the resource."""

    def without(change: str, tally: Tally) -> Tally:
        failures = {uid: ref for uid, ref in tally.failures.items() if not chosen(change, ref)}
        return tally.but(
            failures=failures,
            streak=tuple(uid for uid in tally.streak if uid in failures),
            unproven={key: ref for key, ref in tally.unproven.items() if not chosen(change, ref)},
        )

    return budget.but(changes={change: without(change, tally) for change, tally in budget.changes.items()})


def tidied(budget: Budget, now: datetime) -> Budget:
    """Without the changes that have been idle for an hour. One that is forgotten only starts slowly again."""
    idle = [change for change in budget.changes if _is_idle(budget, change)]
    idle.sort(key=lambda change: budget.changes[change].last, reverse=True)
    dropped = {change for change in idle if now - budget.changes[change].last >= IDLE}.union(idle[_MOST_IDLE:])
    return budget.but(changes={change: tally for change, tally in budget.changes.items() if change not in dropped})


def _is_idle(budget: Budget, change: str) -> bool:
    return not stopped_by(budget.changes[change]) and all(slot.change != change for slot in budget.slots)


def _with(budget: Budget, change: Change, now: datetime, update: Callable[[Tally], Tally]) -> Budget:
    old = of(budget, change.id, now)
    new = update(old)
    if new == old:
        return budget
    fields = new.fields or tuple(field[:100] for field in change.fields[:2])
    new = new.but(fields=fields, since=now if old == Tally() else old.since, last=now)
    return budget.but(changes=budget.changes | {change.id: new})


def _with_outcome(tally: Tally, account: Account, *, uncounted: bool) -> Tally:
    restart, uid = account.restart, account.uid
    if restart.verified:
        return _verified(tally, uid) if uncounted or uid in tally.failures else tally
    if restart.forgiven:
        return _without_failure(tally, uid)
    if restart.was_broken or restart.tolerated:
        return tally
    cut_short = uncounted and restart.phase is Phase.ENDED
    if restart.phase is Phase.FAILED or (cut_short and restart.faulted):
        return _failed(tally, account, was_verified=not uncounted)
    key = f"{uid}/{restart.number}"
    if cut_short:
        return tally if tally.verified else tally.but(unproven=tally.unproven | {key: account.ref})
    if restart.phase is not Phase.ENDED:  # The restart that was to cut it short has never begun.
        return tally.but(unproven={other: ref for other, ref in tally.unproven.items() if other != key})
    return tally


def _with_mend(tally: Tally, account: Account) -> Tally:
    """The failure is turned back while the pod that kept the change works."""
    restart = account.restart
    if restart.verified and account.uid in tally.failures:
        return _verified(tally, account.uid)
    has_failed = restart.phase is Phase.FAILED and not (restart.was_broken or restart.tolerated)
    return _failed(tally, account, was_verified=True) if has_failed else tally


def _failed(tally: Tally, account: Account, *, was_verified: bool) -> Tally:
    if account.uid in tally.failures:
        return tally
    return tally.but(
        verified=max(tally.verified - 1, 0) if was_verified else tally.verified,
        failures=tally.failures | {account.uid: account.ref},
        streak=(*tally.streak, account.uid)[-_IN_A_ROW:],
    )


def _without_failure(tally: Tally, uid: str) -> Tally:
    failures = {other: ref for other, ref in tally.failures.items() if other != uid}
    return tally.but(failures=failures, streak=tuple(other for other in tally.streak if other != uid))


def _verified(tally: Tally, uid: str) -> Tally:
    return _without_failure(tally, uid).but(verified=tally.verified + 1, streak=(), unproven={})
