"""The restart budget: who holds a slot, who waits, and whose turn it is. `reconcile/slots.py` stores it.

A restart holds one of `max-restarts` slots, and one namespace may hold `max-restarts-per-namespace` of them. A slot is
a claim that the resource's record backs. `reconciled` makes the two agree, and is the only place where a slot is freed.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from podmend.decide.progress import tally
from podmend.decide.progress.restart import holds_slot, stage
from podmend.model.budget import Budget, BudgetEntry, namespace_of
from podmend.model.plan import Account
from podmend.model.policy import Policy
from podmend.model.record import Change, Phase, Record, Restart
from podmend.model.stored import Stage
from podmend.model.text import some

MAX_WAITERS = 200
"""The list must fit an annotation. A sweep finds those who aren't on it."""
MAX_SLOTS = 500
"""For the same reason, no more restarts are under way, whatever `max-restarts` says."""


def has_room(budget: Budget, namespace: str, policy: Policy, installed: Policy) -> bool:
    """Late failures can give a namespace more than the installation's share. They then hold back only itself."""
    held, most = Counter(slot.namespace for slot in budget.slots), installed.max_restarts_per_namespace
    in_use = sum(count if most is None else min(count, most) for count in held.values())
    limits = (
        (in_use, policy.max_restarts),
        (held[namespace], policy.max_restarts_per_namespace),
        (len(budget.slots), MAX_SLOTS),
    )
    return all(limit is None or count < limit for count, limit in limits)


def reconciled(budget: Budget, account: Account, policy: Policy, now: datetime) -> Budget:
    """With the slot and the place that the account calls for, whatever the limits, and with its outcome counted."""
    restart, held = account.restart, budget.slot(account.uid)
    budget = tally.counted(budget, account, _slot_of(budget, account.uid, restart), now)
    wanted = _slot_for(account) if holds_slot(restart) and (policy.limits_restarts or restart.counted) else None
    if held != wanted:
        others = tuple(slot for slot in budget.slots if slot.uid != account.uid)
        budget = budget.but(slots=(*others, wanted) if wanted else others)
    if held and not wanted:  # Its namespace has had a turn, so those waiters go to the back.
        budget = budget.but(waiters=tuple(sorted(budget.waiters, key=lambda each: each.namespace == held.namespace)))
    if account.waits_for is not None:
        return join(budget, BudgetEntry(ref=account.ref, uid=account.uid, change=account.waits_for))
    return budget.but(waiters=tuple(waiter for waiter in budget.waiters if waiter.uid != account.uid))


def started(budget: Budget, account: Account, earlier: Restart, policy: Policy, now: datetime) -> Budget:
    """With a slot for the account's new restart, which cuts the earlier one short. The gates have found room."""
    cut_short = earlier if earlier.phase is Phase.FAILED else earlier.but(phase=Phase.ENDED)
    budget = tally.counted(budget, replace(account, restart=cut_short), _slot_of(budget, account.uid, earlier), now)
    if account.restart.change and account.restart.counted:
        budget = tally.begun(budget, account.restart.change, now)
    return reconciled(budget, account, policy, now)


def without_the_gone(budget: Budget, uids: Iterable[str], policy: Policy, now: datetime) -> Budget:
    """A deleted resource's record goes with it, so its slot must tell how its restart stood."""
    for uid in uids:
        if entry := budget.slot(uid) or budget.waiter(uid):
            restart = restart_in(entry).but(phase=Phase.ENDED) if budget.slot(uid) else Restart()
            budget = reconciled(budget, Account(entry.ref, uid, restart), policy, now)
    return budget


def restart_in(slot: BudgetEntry) -> Restart:
    """What a slot tells of its restart, where the record is lost."""
    return Restart(
        number=slot.number,
        phase=Phase.STARTING,
        at=slot.at,
        pod=slot.pod,
        change=Change(id=slot.change) if slot.change else None,
        counted=bool(slot.change),
        faulted=slot.stage is not Stage.UNDER_WAY,
    )


def from_records(records: Iterable[tuple[str, str, Record]], policy: Policy, now: datetime) -> Budget:
    """The budget that these records back, each with its resource's name and UID. It plays their restarts again."""
    played, starting = [], []
    for ref, uid, record in records:
        restarts = record.past.restarts
        if record.latest.phase is Phase.STARTING:
            starting.append(Account(ref, uid, record.latest))
        played += [Account(ref, uid, each.but(phase=Phase.ENDED)) for each in restarts[:-1]]
        played += [Account(ref, uid, each) for each in restarts[-1:]]
    budget = Budget()
    for account in sorted(played, key=lambda each: (each.restart.at, each.restart.number)):
        others = tuple(slot for slot in budget.slots if slot.uid != account.uid)
        budget = reconciled(budget.but(slots=(*others, _slot_for(account))), account, policy, account.restart.at)
    # Such a call may have had its slot in the lost budget, and be about to evict. `without_early_slot` undoes this.
    early = (_slot_for(account) for account in starting if not budget.slot(account.uid))
    return tally.tidied(budget.but(slots=(*budget.slots, *early)), now)


def without_early_slot(budget: Budget, account: Account, earlier: Restart, policy: Policy, now: datetime) -> Budget:
    """A restart that has yet to begin must wait for its turn, even if it is listed with a slot already."""
    is_early = not holds_slot(earlier) and _slot_of(budget, account.uid, account.restart)
    return reconciled(budget, replace(account, restart=earlier), policy, now) if is_early else budget


def _slot_of(budget: Budget, uid: str, restart: Restart) -> BudgetEntry | None:
    slot = budget.slot(uid)
    return slot if slot and slot.number == restart.number else None


def _slot_for(account: Account) -> BudgetEntry:
    restart = account.restart
    return BudgetEntry(
        ref=account.ref,
        uid=account.uid,
        change=restart.counts_for.id if restart.counts_for else "",
        pod=restart.removes,
        number=restart.number,
        at=restart.at,
        stage=stage(restart),
    )


def join(budget: Budget, entry: BudgetEntry) -> Budget:
    """On a full list it takes a place from a namespace, or else from a change, that has far more."""
    waiters = list(budget.waiters)
    if listed := budget.waiter(entry.uid):
        waiters[waiters.index(listed)] = entry
        return budget.but(waiters=tuple(waiters))
    if len(waiters) >= MAX_WAITERS:
        neighbours = [waiter for waiter in waiters if waiter.namespace == entry.namespace]
        crowding = _crowding(waiters, entry, lambda each: each.namespace)
        crowding = crowding or _crowding(neighbours, entry, lambda each: each.change)
        if crowding is None:
            return budget
        waiters.remove(crowding)
    return budget.but(waiters=(*waiters, entry))


def _crowding(
    waiters: Sequence[BudgetEntry], entry: BudgetEntry, group: Callable[[BudgetEntry], str]
) -> BudgetEntry | None:
    """The last waiter of the largest group, if that has at least two places more than the entry's own."""
    places = Counter(map(group, waiters))
    for largest, most in places.most_common(1):
        if most >= places[group(entry)] + 2:
            return next(waiter for waiter in reversed(waiters) if group(waiter) == largest)
    return None


def in_turn(budget: Budget) -> list[BudgetEntry]:
    """A free slot goes to the waiting namespace that holds the fewest."""
    held = Counter(slot.namespace for slot in budget.slots)
    return sorted(budget.waiters, key=lambda waiter: held[waiter.namespace])


def named(refs: Sequence[str], namespace: str, *, name_all: bool) -> str:
    """Unless the reader may read the budget itself, it learns only how many are in other namespaces."""
    visible = [ref for ref in refs if name_all or namespace_of(ref) == namespace]
    parts = [some(visible)] if visible else []
    if len(visible) < len(refs):
        parts.append(f"{len(refs) - len(visible)} in other namespaces")
    return ", and ".join(parts)
