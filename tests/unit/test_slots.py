"""The budget: who may take a slot, whose turn it is, and the one rule that makes slots agree with records."""

from functools import reduce

import pytest

from podmend.decide import policy as policies
from podmend.decide.gates import turn
from podmend.decide.progress import budget
from podmend.model.budget import Budget, BudgetEntry
from podmend.model.plan import Account
from podmend.model.record import Failure, Phase, Record, Restart
from tests.support.observations import NOW


def limits(total="4", share="2"):
    return policies.resolve((("max-restarts", total, ""), ("max-restarts-per-namespace", share, "")))[0]


def entry(text, change=""):
    """`a1` is a resource in the namespace a."""
    return BudgetEntry(ref=f"sandbox/{text[0]}/{text}", uid=text, change=change)


def lists(slots="", waiters=""):
    return Budget(slots=tuple(map(entry, slots.split())), waiters=tuple(map(entry, waiters.split())))


def settled(state, text, restart, policy=None):
    return budget.reconciled(state, Account(entry(text).ref, text, restart), policy or limits(), NOW)


@pytest.mark.parametrize(
    ("slots", "policy", "may_go"),
    [
        ("a1", limits(), True),
        ("a1 a3", limits(), False),
        ("b1 b2 c1 c2", limits(), False),
        ("a2 a1 a3", limits(), True),
        ("b1 b2 b3 b4 b5", limits(), True),
        ("b1 b2 b3 b4", limits(share="unlimited"), False),
        ("b1 b2 c1 c2", limits("unlimited"), True),
    ],
)
def test_a_restart_needs_room_and_a_team_past_its_share_holds_back_only_itself(slots, policy, may_go):
    assert turn.has_come(lists(slots), entry("a2"), policy, policy, NOW) == may_go


@pytest.mark.parametrize("had_a_slot", [True, False])
@pytest.mark.parametrize(
    ("restart", "holds"),
    [
        (Restart(), False),
        (Restart(number=1, phase=Phase.REPLACING), True),
        (Restart(number=1, phase=Phase.VERIFYING), True),
        (Restart(number=1, phase=Phase.FAILED, failure=Failure.LATE), True),
        (Restart(number=1, phase=Phase.FAILED, failure=Failure.LATE, was_broken=True), False),
        (Restart(number=1, phase=Phase.DONE), False),
        (Restart(number=1, phase=Phase.RELEASED), False),
        (Restart(number=1, phase=Phase.WAITING), False),
    ],
)
def test_a_slot_follows_from_the_record_even_in_a_full_budget(restart, holds, had_a_slot):
    once = settled(lists("b1 b2 c1 c2 a1" if had_a_slot else "b1 b2 c1 c2"), "a1", restart)
    assert (once.slot("a1") is not None) == holds
    assert settled(once, "a1", restart) == once


def test_with_no_limit_and_no_canary_no_slot_is_kept():
    assert settled(Budget(), "a1", Restart(phase=Phase.REPLACING), limits("unlimited", "unlimited")) == Budget()


@pytest.mark.parametrize(
    ("state", "first"),
    [
        (lists("a1", "a2 b1"), "b1"),
        (lists("", "a1 b1"), "a1"),
        (settled(lists("a1", "a2 a3 b1"), "a1", Restart()), "b1"),
    ],
)
def test_a_free_slot_goes_to_the_namespace_that_holds_the_fewest_and_then_in_turn(state, first):
    assert budget.in_turn(state)[0] == entry(first)


def test_one_namespace_cannot_crowd_the_others_off_the_list():
    everyone = [entry(f"{namespace}{number}") for namespace in "ab" for number in range(300)]
    full = reduce(budget.join, everyone, Budget())
    assert [sum(each.namespace == namespace for each in full.waiters) for namespace in "ab"] == [100, 100]
    assert reduce(budget.join, everyone, full) == full


def test_nor_can_one_change():
    everyone = [entry(f"a{change}{number}", change) for change in "xy" for number in range(300)]
    full = reduce(budget.join, everyone, Budget())
    assert [sum(each.change == change for each in full.waiters) for change in "xy"] == [100, 100]


def test_a_lost_budget_is_filled_from_the_restarts_that_may_have_begun():
    failed, starting = Restart(number=1, phase=Phase.FAILED), Restart(number=2, phase=Phase.STARTING)
    records = {"a1": (failed,), "a2": (starting,), "a3": (failed, starting), "a4": (failed, Restart(number=2))}
    named = [(entry(uid).ref, uid, Record(restarts=restarts)) for uid, restarts in records.items()]
    filled = budget.from_records(named, limits(), NOW)
    assert {slot.uid: slot.number for slot in filled.slots} == {"a1": 1, "a2": 2, "a3": 1}
    # The call that is starting a2 must still compete for its slot. A mend keeps that of its failure.
    first, mend = (Account(entry(uid).ref, uid, starting) for uid in ("a2", "a3"))
    assert budget.without_early_slot(filled, first, Restart(), limits(), NOW).slot("a2") is None
    assert budget.without_early_slot(filled, mend, failed, limits(), NOW) == filled


@pytest.mark.parametrize(
    ("name_all", "text"), [(True, "sandbox/a/a1, sandbox/b/b1"), (False, "sandbox/a/a1, and 1 in other namespaces")]
)
def test_resources_in_other_namespaces_are_named_only_to_a_reader_of_the_budget(name_all, text):
    assert budget.named(["sandbox/a/a1", "sandbox/b/b1"], "a", name_all=name_all) == text
