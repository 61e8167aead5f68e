"""The restart budget: who holds a slot, who waits, and whose turn it is. `cluster/budget.py` stores it.

A restart holds one of `max-restarts` slots, and one namespace may hold `max-restarts-per-namespace` of them.
"""

from collections import Counter
from collections.abc import Callable, Collection

from podmend.model.plan import BudgetChange
from podmend.model.policy import Policy
from podmend.model.stored import Budget, BudgetEntry
from podmend.model.text import some

MAX_WAITERS = 200
"""The list must fit an annotation. A sweep finds those who aren't on it."""
_RESERVED = "reserved"


def has_room(budget: Budget, namespace: str, policy: Policy) -> bool:
    held = sum(slot.namespace == namespace for slot in budget.slots)
    limits = ((len(budget.slots), policy.max_restarts), (held, policy.max_restarts_per_namespace))
    return all(limit is None or count < limit for count, limit in limits)


def must_wait(budget: Budget, wanted: BudgetEntry, policy: Policy) -> bool:
    return not budget.slot(wanted.uid) and not has_room(budget, wanted.namespace, policy)


def claim(budget: Budget, wanted: BudgetEntry, policy: Policy) -> Budget:
    """A slot for a new eviction, or else a place among the waiters. One that holds a slot uses it again."""
    return join(budget, wanted) if must_wait(budget, wanted, policy) else retake(budget, wanted, policy)


def retake(budget: Budget, wanted: BudgetEntry, policy: Policy) -> Budget:
    """A slot whatever the limits, as for a replacement that fails after its slot was freed."""
    others = tuple(slot for slot in budget.slots if slot.uid != wanted.uid)
    return leave(budget, wanted.uid).but(slots=(*others, wanted) if policy.limits_restarts else others)


def release(budget: Budget, *uids: str) -> Budget:
    """Frees their slots. Their namespaces have had a turn, so those waiters go to the back."""
    served = {slot.namespace for slot in budget.slots if slot.uid in uids}
    waiters = sorted(budget.waiters, key=lambda waiter: waiter.namespace in served)
    return Budget(slots=tuple(slot for slot in budget.slots if slot.uid not in uids), waiters=tuple(waiters))


def join(budget: Budget, wanted: BudgetEntry) -> Budget:
    """On a full list it takes the last place of a namespace that has far more, so that no team crowds out another."""
    waiters = list(budget.waiters)
    if budget.waits(wanted.uid):
        return budget
    if len(waiters) >= MAX_WAITERS:
        places = Counter(waiter.namespace for waiter in waiters)
        ((crowding, most),) = places.most_common(1)
        if most < places[wanted.namespace] + 2:
            return budget
        waiters.remove(next(waiter for waiter in reversed(waiters) if waiter.namespace == crowding))
    return budget.but(waiters=(*waiters, wanted.but(pod="")))


def leave(budget: Budget, *uids: str) -> Budget:
    return budget.but(waiters=tuple(waiter for waiter in budget.waiters if waiter.uid not in uids))


def forget(budget: Budget, *uids: str) -> Budget:
    return release(leave(budget, *uids), *uids)


def changed(
    budget: Budget, changes: Collection[BudgetChange], own: BudgetEntry, live_pod: str, policy: Policy
) -> Budget:
    """After the changes that a plan makes with no Lease."""
    slot = budget.slot(own.uid)
    if BudgetChange.RETAKE in changes and not slot:
        budget = retake(budget, own, policy)
    # A slot that names the running pod is another call's, which is about to evict that pod.
    if BudgetChange.FREE in changes and slot and not (live_pod and slot.pod == live_pod):
        budget = release(budget, own.uid)
    if BudgetChange.JOIN in changes and must_wait(budget, own, policy):
        budget = join(budget, own)
    return leave(budget, own.uid) if BudgetChange.LEAVE in changes else budget


def next_waiter(
    budget: Budget, policy_in: Callable[[str], Policy], eligible: Callable[[BudgetEntry], bool] = lambda _: True
) -> BudgetEntry | None:
    """A free slot goes to the waiting namespace that holds the fewest. Each namespace may have its own share."""
    held = Counter(slot.namespace for slot in budget.slots)
    in_turn = sorted(filter(eligible, budget.waiters), key=lambda waiter: held[waiter.namespace])
    return next((each for each in in_turn if has_room(budget, each.namespace, policy_in(each.namespace))), None)


def reserve(budget: Budget, waiter: BudgetEntry, policy: Policy) -> Budget:
    """Hands a free slot to a waiter before its turn, so that two calls never serve the same one."""
    return leave(budget, waiter.uid) if budget.slot(waiter.uid) else retake(budget, waiter.but(pod=_RESERVED), policy)


def unreserve(budget: Budget, uid: str) -> Budget:
    """Takes the slot back if its waiter didn't use it."""
    slot = budget.slot(uid)
    return release(budget, uid) if slot and slot.pod == _RESERVED else budget


def holders(budget: Budget, namespace: str, *, name_all: bool) -> str:
    """Unless the reader may read the budget itself, it learns only how many slots other namespaces hold."""
    named = [slot.ref for slot in budget.slots if name_all or slot.namespace == namespace]
    others = len(budget.slots) - len(named)
    parts = [some(named)] * bool(named) + [f"{others} in other namespaces"] * bool(others)
    return f"the slots are held by {', and '.join(parts)}" if parts else ""
